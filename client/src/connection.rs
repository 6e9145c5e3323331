//! One connection to the daemon, over a blocking stream or over one of tokio.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Lines, Result, decode_reply};
use serde::de::DeserializeOwned;

pub(crate) const RUN_AS_OWNER: &str =
    "run this program as that user (in a container, with `--user UID`)";

/// A stream to the daemon and the other waits of a client, done by blocking the thread or by
/// yielding to tokio. All logic is written once, above this.
pub(crate) trait Io: Sized {
    async fn connect(endpoint: &Path) -> io::Result<Self>;
    async fn write_all(&mut self, bytes: &[u8], time_limit: Duration) -> io::Result<()>;
    async fn read(&mut self, buffer: &mut [u8], time_limit: Duration) -> io::Result<usize>;
    async fn sleep(duration: Duration);
    async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T;
}

pub(crate) struct Connection<D> {
    stream: D,
    lines: Lines,
}

impl<D: Io> Connection<D> {
    pub async fn open(endpoint: &Path) -> Result<Self> {
        let stream =
            D::connect(endpoint).await.map_err(|error| cannot_connect(endpoint, &error))?;
        Ok(Self { stream, lines: Lines::for_replies() })
    }

    pub async fn send(&mut self, line: &[u8], time_limit: Duration) -> Result<()> {
        self.stream.write_all(line, time_limit).await.map_err(|error| broken(&error))
    }

    pub async fn receive<T: DeserializeOwned>(&mut self, time_limit: Duration) -> Result<T> {
        loop {
            if let Some(line) = self.lines.next_line() {
                return decode_reply(line?);
            }
            match self.stream.read(self.lines.space(), time_limit).await {
                Ok(0) => return Err(broken(&ErrorKind::UnexpectedEof.into())),
                Ok(count) => self.lines.filled(count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(broken(&error)),
            }
        }
    }
}

fn cannot_connect(endpoint: &Path, error: &io::Error) -> Error {
    let place = endpoint.display();
    match error.kind() {
        ErrorKind::PermissionDenied => {
            Error::new(ErrorCode::WrongUser, format!("{place} belongs to another user"))
                .remedy(format!("check HOME and BEARERD_HOME, or {RUN_AS_OWNER}"))
        }
        // A reset is a daemon that died with this connection in its queue.
        ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => {
            Error::new(ErrorCode::NoDaemon, format!("no daemon is running at {place}"))
                .remedy("run `bearerd start`")
        }
        ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::NotConnected => busy(),
        ErrorKind::TimedOut => broken(error),
        _ => Error::setup(format!("cannot connect to {place}: {error}")),
    }
}

fn broken(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => {
            Error::new(ErrorCode::NoAnswer, "the daemon did not answer in time")
                .remedy("run `bearerd restart`")
        }
        _ => busy(),
    }
}

fn busy() -> Error {
    let cause = "the daemon keeps dropping the connection";
    Error::new(ErrorCode::Busy, cause).remedy("try again, or see `bearerd status`")
}
