//! The daemon's end of the Unix socket.

#![expect(unsafe_code)]

use std::fs::{self, Permissions};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use bearerd_client::transport::require_peer;
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Inherited;

pub struct Listener {
    socket: AsyncFd<UnixListener>,
    /// The file that we made, and its inode. A service manager's file is not ours to remove.
    own_file: Option<(PathBuf, u64)>,
    user: u32,
}

impl Listener {
    /// Replaces any socket at `path`, so the caller must have the daemon's lock.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let options = ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?);
        let bound: uds_local_socket::Listener =
            options.try_overwrite(true).reclaim_name(false).create_sync_as()?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Self::new(bound.into(), Some((path.into(), fs::metadata(path)?.ino())))
    }

    /// Accepts on a service manager's socket.
    pub fn adopt(Inherited(socket): Inherited) -> io::Result<Self> {
        Self::new(socket, None)
    }

    fn new(socket: UnixListener, own_file: Option<(PathBuf, u64)>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        // SAFETY: the listener owns its descriptor, and is owned from here on.
        let socket = unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?;
        Ok(Self { socket, own_file, user: rustix::process::geteuid().as_raw() })
    }

    /// The next client. One of another user is `PermissionDenied`, and not a byte of it is read.
    pub async fn accept(&self) -> io::Result<Stream> {
        let socket = self.socket.async_io(Interest::READABLE, accept_nonblocking).await?;
        require_peer(socket.as_fd(), self.user)?;
        Ok(Stream { events: None, wants_writable: false, socket })
    }

    /// Removes the socket's file, unless a service manager has put its own there.
    pub fn unlink(self) {
        if let Some((path, inode)) = self.own_file
            && fs::metadata(&path).is_ok_and(|file| file.ino() == inode)
        {
            let _ = fs::remove_file(path);
        }
    }
}

/// In one call, and without the client's address, which the standard library would ask for.
#[cfg(target_os = "linux")]
fn accept_nonblocking(listener: &UnixListener) -> io::Result<UnixStream> {
    use rustix::net::{SocketFlags, accept_with};
    Ok(accept_with(listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn accept_nonblocking(listener: &UnixListener) -> io::Result<UnixStream> {
    let (socket, _) = listener.accept()?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// A client's connection.
///
/// tokio's own stream always asks for write events too, and each read by the client then wakes the
/// daemon for nothing. This one asks for them only once a client has let its replies pile up.
pub struct Stream {
    /// Declared first, so that it is dropped before the descriptor is closed.
    events: Option<AsyncFd<RawFd>>,
    wants_writable: bool,
    socket: UnixStream,
}

impl Stream {
    fn watch(&mut self, interest: Interest) -> io::Result<()> {
        self.events = None;
        // SAFETY: `socket` is never replaced, and outlives `events`.
        self.events =
            Some(unsafe { AsyncFd::register_with_interest(self.socket.as_raw_fd(), interest) }?);
        Ok(())
    }

    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let Some(events) = &self.events else {
                self.watch(Interest::READABLE)?;
                continue;
            };
            let mut ready = poll_fn(|context| events.poll_read_ready(context)).await?;
            match (&self.socket).read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => ready.clear_ready(),
                // A short read has emptied the socket, which saves the call that would say so.
                Ok(count) if count < buffer.len() => {
                    ready.clear_ready();
                    return Ok(count);
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.socket).write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) => match self.events.as_ref().filter(|_| self.wants_writable) {
                    Some(events) => {
                        poll_fn(|context| events.poll_write_ready(context)).await?.clear_ready()
                    }
                    None => {
                        self.watch(Interest::READABLE | Interest::WRITABLE)?;
                        self.wants_writable = true;
                    }
                },
            }
        }
        Ok(())
    }

    /// Sends a last line if that can be done without waiting.
    pub fn farewell(&mut self, line: &[u8]) {
        let _ = (&self.socket).write(line);
    }
}
