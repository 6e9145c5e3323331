//! Standard input and output, for the event loop. Hosts give a pipe or a socket, and the loop polls
//! those itself: tokio's own handles cost a trip to another thread for every read and write.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::FileType;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

pub fn stdin() -> io::Result<Box<dyn AsyncRead + Unpin>> {
    Ok(match duplicate(io::stdin())? {
        (FileType::Fifo, end) => Box::new(pipe::Receiver::from_owned_fd(end)?),
        (FileType::Socket, end) => Box::new(socket(end)?),
        _ => Box::new(tokio::io::stdin()),
    })
}

pub fn stdout() -> io::Result<Box<dyn AsyncWrite + Unpin>> {
    Ok(match duplicate(io::stdout())? {
        (FileType::Fifo, end) => Box::new(pipe::Sender::from_owned_fd(end)?),
        (FileType::Socket, end) => Box::new(socket(end)?),
        _ => Box::new(tokio::io::stdout()),
    })
}

/// Returns once nobody reads stdout. A file cannot be polled, and has no reader to lose.
pub async fn stdout_closed() {
    let registered = io::stdout().as_fd().try_clone_to_owned().map(|end| {
        #[expect(unsafe_code)]
        // SAFETY: it takes ownership of the descriptor, which nothing else can close or replace.
        unsafe {
            AsyncFd::register_with_interest(end, Interest::WRITABLE)
        }
    });
    if let Ok(Ok(stdout)) = registered {
        while let Ok(mut event) = stdout.writable().await {
            if event.ready().is_write_closed() {
                return;
            }
            event.clear_ready();
        }
    }
    std::future::pending().await
}

fn duplicate(stream: impl AsFd) -> io::Result<(FileType, OwnedFd)> {
    let end = stream.as_fd().try_clone_to_owned()?;
    Ok((FileType::from_raw_mode(rustix::fs::fstat(&end)?.st_mode), end))
}

fn socket(end: OwnedFd) -> io::Result<UnixStream> {
    let stream = std::os::unix::net::UnixStream::from(end);
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}
