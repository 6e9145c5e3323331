//! The life of a bridge, from its first line to the end of its session.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, Paths, Result};
use tokio::io::BufReader;
use tokio::time::timeout;

use super::dispatch::Dispatcher;
use super::hidden_tools::HiddenTools;
use super::host::{self, BUFFER_BYTES, Host, Say};
use super::outbox;
use super::transport::HttpClient;
use crate::config::ServerAddress;
use crate::os;

/// Hosts kill a server that takes about this long to leave.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs until the input has ended and its requests are answered, or the host leaves or says to stop.
pub async fn run(address: ServerAddress, say: Say) -> Result<()> {
    let unusable = |error: io::Error| Error::setup(format!("cannot use stdin and stdout: {error}"));
    let paths = Paths::from_env()?;
    let settings = crate::issuer::config_file(&paths).server(&address)?;
    let http = Rc::new(HttpClient::new(&paths, address, &settings, say)?);
    os::descriptor_limit();
    os::keep_freed_memory();
    let stop = os::stop_signal().map_err(unusable)?;
    let input = BufReader::with_capacity(BUFFER_BYTES, os::stdin());
    let (outbox, messages) = outbox::channel();
    let (finish, finished) = tokio::sync::oneshot::channel();
    let writer = tokio::task::spawn_local(host::write_lines(messages, finished, os::stdout()));
    let dispatcher =
        Dispatcher::new(Rc::new(Host::new(outbox)), http, HiddenTools::new(&settings.hide_tools));
    let serve = async {
        dispatcher.serve(input).await?;
        drop(finish);
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = serve => outcome,
        written = writer => written.unwrap_or(Ok(())),
        () = stop => Ok(()),
    };
    let _ = timeout(CLOSE_TIMEOUT, dispatcher.close()).await;
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unusable(error)),
        _ => Ok(()),
    }
}
