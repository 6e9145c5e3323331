//! Standard input and output, for the event loop.
//!
//! Their flags are never changed: `O_NONBLOCK` is shared with every process that has the same
//! stream, and outlasts this one. Where the loop can poll a stream without setting it, it does,
//! because tokio's own handles cost a trip to another thread for every read and write.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fs, io};

use rustix::fs::{FileType, Mode, OFlags, fcntl_getfl, fstat};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

pub fn stdin() -> Box<dyn AsyncRead + Unpin> {
    match Polled::open(io::stdin().as_fd(), OFlags::RDONLY, Interest::READABLE) {
        Some(polled) => Box::new(polled),
        None => Box::new(tokio::io::stdin()),
    }
}

pub fn stdout() -> Box<dyn AsyncWrite + Unpin> {
    match Polled::open(io::stdout().as_fd(), OFlags::WRONLY, Interest::WRITABLE) {
        Some(polled) => Box::new(polled),
        None => Box::new(tokio::io::stdout()),
    }
}

/// Whether another program writes our stdin. Node gives its children sockets for pipes.
pub fn stdin_is_pipe() -> bool {
    let kind = fstat(io::stdin()).map(|stdin| FileType::from_raw_mode(stdin.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

/// Returns once nobody reads stdout. A file cannot be polled, and has no reader to lose.
pub async fn stdout_closed() {
    let end = io::stdout().as_fd().try_clone_to_owned().ok();
    if let Some(stdout) = end.and_then(|end| register(end, Interest::WRITABLE)) {
        while let Ok(mut event) = stdout.writable().await {
            if event.ready().is_write_closed() {
                return;
            }
            event.clear_ready();
        }
    }
    std::future::pending().await
}

#[expect(unsafe_code)]
fn register(end: OwnedFd, interest: Interest) -> Option<AsyncFd<OwnedFd>> {
    // SAFETY: it takes ownership of the descriptor, which nothing else can close or replace.
    unsafe { AsyncFd::register_with_interest(end, interest) }.ok()
}

/// A standard stream whose reads and writes never block.
struct Polled {
    end: AsyncFd<OwnedFd>,
    /// A socket is told with each call not to wait.
    is_socket: bool,
    /// A pipe is, which saves a read that would only fail. A terminal gives one line at a time.
    is_emptied_by_short_read: bool,
}

impl Polled {
    /// `None` unless `stream` is non-blocking already, or is a socket or an unnamed pipe on Linux.
    /// Such a pipe, opened again through `/proc`, has flags of its own.
    fn open(stream: BorrowedFd, access: OFlags, interest: Interest) -> Option<Self> {
        let path = format!("/proc/self/fd/{}", stream.as_raw_fd());
        let target = fs::read_link(&path).unwrap_or_default().display().to_string();
        let is_socket = target.starts_with("socket:");
        let end = if is_socket || fcntl_getfl(stream).ok()?.contains(OFlags::NONBLOCK) {
            stream.try_clone_to_owned().ok()?
        } else if target.starts_with("pipe:") {
            let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::open(path, flags, Mode::empty()).ok()?
        } else {
            return None;
        };
        let is_emptied_by_short_read = target.starts_with("pipe:");
        Some(Self { end: register(end, interest)?, is_socket, is_emptied_by_short_read })
    }
}

impl AsyncRead for Polled {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut readiness = ready!(self.end.poll_read_ready(context))?;
            let read = readiness.try_io(|end| {
                let space = buffer.initialize_unfilled();
                Ok(match self.is_socket {
                    true => recv(end, space, RecvFlags::DONTWAIT)?.0,
                    false => rustix::io::read(end, space)?,
                })
            });
            let Ok(count) = read else { continue };
            let count = count?;
            if self.is_emptied_by_short_read && (1..buffer.remaining()).contains(&count) {
                readiness.clear_ready();
            }
            buffer.advance(count);
            return Poll::Ready(Ok(()));
        }
    }
}

impl AsyncWrite for Polled {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            let written = ready!(self.end.poll_write_ready(context))?.try_io(|end| {
                Ok(match self.is_socket {
                    true => send(end, bytes, SendFlags::DONTWAIT)?,
                    false => rustix::io::write(end, bytes)?,
                })
            });
            if let Ok(count) = written {
                return Poll::Ready(count);
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
