//! The daemon's end of the Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use bearerd_proto::{Paths, Result};
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;

use super::files::create_private_folder;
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

/// The second name of `socket`, in a folder that holds nothing else.
pub fn socket_for_containers(socket: &Path) -> Option<PathBuf> {
    Some(socket.with_file_name("socket").join(socket.file_name()?))
}

/// Gives `socket` its second name. A hard link is the same socket, also one of a service manager,
/// and its path may be of any length. The folder is never removed, since a mount would not follow.
pub fn link_for_containers(socket: &Path) -> io::Result<()> {
    let link = socket_for_containers(socket).ok_or(io::ErrorKind::InvalidInput)?;
    link.parent().map_or(Ok(()), create_private_folder)?;
    if is_linked_for_containers(socket) {
        return Ok(());
    }
    let _ = fs::remove_file(&link);
    fs::hard_link(socket, link)
}

/// Whether the second name leads to the socket that is at `socket` now.
pub fn is_linked_for_containers(socket: &Path) -> bool {
    let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|it| (it.dev(), it.ino()));
    let link = socket_for_containers(socket).and_then(|link| identity(&link));
    link.is_some() && link == identity(socket)
}

/// Where the run with this `folder` listens. A name of up to 12 bytes gives a path that is no longer
/// than that of the daemon's socket.
pub fn endpoint_of_run(paths: &Paths, folder: &Path) -> Result<PathBuf> {
    Ok(paths.folder().join(folder.file_name().unwrap_or_default()))
}

/// Removes the socket of a run that has ended, if it had one.
pub fn remove_endpoint_of_run(paths: &Paths, folder: &Path) {
    // A stray folder's name may be that of any file of ours.
    let is_of_a_run = |path: &PathBuf| {
        *path != paths.socket()
            && fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket())
    };
    let _ = endpoint_of_run(paths, folder).ok().filter(is_of_a_run).map(fs::remove_file);
}

/// Sends as much of `line` as the socket takes at once, also before the event loop has polled it.
pub fn write_without_waiting(stream: &Stream, line: &[u8]) {
    let _ = rustix::io::write(stream, line);
}
