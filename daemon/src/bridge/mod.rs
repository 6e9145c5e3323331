//! `bearerd mcp`: a host's stdio on one side, a Streamable HTTP server on the other.
//!
//! An ordinary client of the daemon. Every request that the host does not cancel gets exactly one
//! reply, and none that may have run is sent again.

mod credentials;
mod dispatch;
mod eras;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod headers;
mod host;
mod incoming;
mod link;
mod message;
mod new_host;
mod old_host;
mod salvage;
mod session;
mod stateless;
mod subscriptions;
mod tasks;
mod visits;

use std::io;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use tokio::io::BufReader;
use tokio::time::timeout;

use self::dispatch::Dispatcher;
use self::host::{BUFFER_BYTES, Host};
use self::link::Link;
use crate::config::ServerAddress;
use crate::os;

/// Hosts kill a server that takes about this long to leave.
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

/// Tells the person who reads the host's log.
type Say = fn(&str);

/// Runs until the input has ended and its requests are answered, or the host leaves or says to stop.
pub async fn run(address: ServerAddress, say: Say) -> Result<()> {
    let unusable = |error: io::Error| Error::setup(format!("cannot use stdin and stdout: {error}"));
    let link = Rc::new(Link::new(address, say)?);
    os::descriptor_limit();
    os::keep_freed_memory();
    let stop = os::stop_signal().map_err(unusable)?;
    let input = BufReader::with_capacity(BUFFER_BYTES, os::stdin().map_err(unusable)?);
    let (sink, messages) = host::channel();
    let (finish, finished) = tokio::sync::oneshot::channel();
    let output = os::stdout().map_err(unusable)?;
    let writer = tokio::task::spawn_local(host::write_lines(messages, finished, output));
    let dispatcher = Dispatcher::new(Rc::new(Host::new(sink)), link);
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
    let _ = timeout(CLOSING_PATIENCE, dispatcher.close()).await;
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unusable(error)),
        _ => Ok(()),
    }
}
