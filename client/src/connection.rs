//! One connection to the daemon, and the few things that a driver must supply for it.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Lines, Result, decode_reply};
use serde::de::DeserializeOwned;

/// Waiting, done by blocking the thread or by yielding to tokio. All logic is written above this.
pub(crate) trait Driver: Sized {
    async fn connect(endpoint: &Path) -> io::Result<Self>;
    async fn write_all(&mut self, bytes: &[u8], patience: Duration) -> io::Result<()>;
    async fn read(&mut self, buffer: &mut [u8], patience: Duration) -> io::Result<usize>;
    async fn sleep(duration: Duration);
    async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T;
}

pub(crate) struct Connection<D> {
    driver: D,
    lines: Lines,
}

impl<D: Driver> Connection<D> {
    pub async fn open(endpoint: &Path) -> Result<Self> {
        let driver =
            D::connect(endpoint).await.map_err(|error| cannot_connect(endpoint, &error))?;
        Ok(Self { driver, lines: Lines::for_replies() })
    }

    pub async fn send(&mut self, line: &[u8], patience: Duration) -> Result<()> {
        self.driver.write_all(line, patience).await.map_err(|error| broken(&error))
    }

    pub async fn receive<T: DeserializeOwned>(&mut self, patience: Duration) -> Result<T> {
        loop {
            if let Some(line) = self.lines.next_line() {
                return decode_reply(line?);
            }
            match self.driver.read(self.lines.space(), patience).await {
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
                .remedy("check HOME and BEARERD_HOME")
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
