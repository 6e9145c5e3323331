//! The daemon's end of the Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;

use super::service::Inherited;

/// A client's connection.
pub type Stream = tokio::net::UnixStream;

/// Accepts the connections of this user alone.
pub struct Listener {
    socket: tokio::net::UnixListener,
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
        let socket = tokio::net::UnixListener::from_std(socket)?;
        Ok(Self { socket, own_file, user: rustix::process::geteuid().as_raw() })
    }

    /// The next client and its pid. One of another user is `PermissionDenied`, and not a byte of it
    /// is read.
    pub async fn accept(&self) -> io::Result<(Stream, Option<u32>)> {
        let (stream, _) = self.socket.accept().await?;
        let peer = stream.peer_cred()?;
        if peer.uid() != self.user {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok((stream, peer.pid().filter(|&pid| pid > 0).map(i32::unsigned_abs)))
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

/// Sends as much of `line` as the socket takes at once, also before the event loop has polled it.
pub fn write_without_waiting(stream: &Stream, line: &[u8]) {
    let _ = rustix::io::write(stream, line);
}
