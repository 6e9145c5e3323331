//! What passes between a service manager and the process that it starts.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_setfd};
use sd_notify::NotifyState;
use service_binding::{Binding, Listener};

/// A listening socket that belongs to a service manager.
pub struct Inherited(pub(super) UnixListener);

/// The socket that a manager passed us, which must be the one at `path`. Call it once, before
/// anything is opened.
pub fn inherited_socket(path: &Path) -> io::Result<Option<Inherited>> {
    let binding: Binding = if cfg!(target_os = "macos") {
        // launchd says no to a process that is not its job.
        let Ok(binding) = "fd://Listeners".parse() else { return Ok(None) };
        binding
    } else if sd_notify::listen_fds()?.len() == 0 {
        return Ok(None);
    } else {
        "fd://"
            .parse()
            .map_err(|_| io::Error::other("the service manager passed several sockets"))?
    };
    match binding.try_into()? {
        Listener::Unix(socket) if is_at(&socket, path) => {
            fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
            Ok(Some(Inherited(socket)))
        }
        _ => Err(io::Error::other("the service manager listens somewhere else")),
    }
}

fn is_at(socket: &UnixListener, path: &Path) -> bool {
    socket.local_addr().is_ok_and(|address| address.as_pathname().is_some_and(|it| names(it, path)))
}

/// macOS gives an address back at the length it was bound with, so NULs may follow the path.
fn names(address: &Path, path: &Path) -> bool {
    let unpadded = address.as_os_str().as_bytes().split(|&byte| byte == 0).next();
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    real(OsStr::from_bytes(unpadded.unwrap_or_default()).as_ref()) == real(path)
}

/// Tells systemd, if it is waiting, that clients are served.
pub fn notify_ready() -> io::Result<()> {
    sd_notify::notify(&[NotifyState::Ready])
}

/// This user, as service managers name one.
pub fn user_id() -> io::Result<String> {
    Ok(rustix::process::geteuid().as_raw().to_string())
}

/// Whether a file's mode keeps other users out.
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & super::files::OTHERS == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Linux cuts the padding off a real socket's address.
    #[test]
    fn an_address_ends_at_its_first_nul() {
        let padded = |path: &str| format!("{path:\0<103}");
        let path = Path::new("/folder/bearerd.sock");
        assert!(names(padded("/folder/bearerd.sock").as_ref(), path));
        assert!(!names(padded("/folder/bearerd.sock2").as_ref(), path));
        assert!(!names(padded("").as_ref(), path));
    }
}
