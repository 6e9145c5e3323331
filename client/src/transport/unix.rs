//! A Unix socket, checked by the peer's uid. Its pid would not do: under socket activation that is
//! the service manager's.

use std::ffi::{CStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result, SOCKET_VARIABLE};
use socket2::{Domain, SockAddr, Socket, Type};

use super::{STALL_LIMIT, require_same_user};

/// A blocking connection.
pub type Stream = std::os::unix::net::UnixStream;

/// A tokio connection.
#[cfg(feature = "tokio")]
pub type AsyncStream = tokio::net::UnixStream;

/// Where the daemon of `paths` listens.
pub fn endpoint(paths: &Paths) -> Result<PathBuf> {
    let (socket, variable) = match paths.given_endpoint() {
        Some(given) if given.is_dir() => {
            return Err(Error::setup(format!("{SOCKET_VARIABLE} names a folder"))
                .remedy("set it to the socket itself")
                .variable(SOCKET_VARIABLE));
        }
        Some(given) => (given.into(), SOCKET_VARIABLE),
        None => (paths.socket(), HOME_VARIABLE),
    };
    match SockAddr::unix(&socket) {
        Ok(_) => Ok(socket),
        Err(_) => Err(Error::setup(format!(
            "{} is too long for a socket (about 100 bytes)",
            socket.display()
        ))
        .remedy(format!("set {variable} to a shorter path"))),
    }
}

/// Connects to a daemon of this user or of root.
pub fn connect(endpoint: &Path) -> io::Result<Stream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_write_timeout(Some(STALL_LIMIT))?;
    socket.connect(&SockAddr::unix(endpoint)?)?;
    check_peer(socket.as_fd())?;
    Ok(std::os::fd::OwnedFd::from(socket).into())
}

/// Connects to a daemon of this user or of root.
#[cfg(feature = "tokio")]
pub async fn connect_async(endpoint: &Path) -> io::Result<AsyncStream> {
    let stream = AsyncStream::connect(endpoint).await?;
    check_peer(stream.as_fd())?;
    Ok(stream)
}

/// The peer is whoever called `listen()`, which a service manager may do as root.
fn check_peer(socket: BorrowedFd<'_>) -> io::Result<()> {
    require_peer(socket, rustix::process::geteuid().as_raw()).or_else(|_| require_peer(socket, 0))
}

/// Fails with `PermissionDenied` unless the other end of `socket` is the user `uid`'s.
pub fn require_peer(socket: BorrowedFd<'_>, uid: u32) -> io::Result<()> {
    require_same_user(peer_uid(socket)? == uid)
}

#[cfg(target_os = "linux")]
fn peer_uid(socket: BorrowedFd<'_>) -> io::Result<u32> {
    use std::os::fd::AsRawFd;
    // rustix's version cannot hold the pid 0 that a peer in another pid namespace has.
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    let (fd, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
    #[expect(unsafe_code)]
    // SAFETY: the descriptor is borrowed, and `place` points at `size` writable bytes.
    let code =
        unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) };
    if code == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

#[cfg(not(target_os = "linux"))]
fn peer_uid(socket: BorrowedFd<'_>) -> io::Result<u32> {
    use std::os::fd::AsRawFd;
    let (mut uid, mut gid) = (u32::MAX, u32::MAX);
    #[expect(unsafe_code)]
    // SAFETY: the descriptor is borrowed, and both pointers are to live locals.
    let code = unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) };
    if code == 0 { Ok(uid) } else { Err(io::Error::last_os_error()) }
}

/// Whether these are the process's variables, in order. `vars_os` would copy each, which takes half
/// a round trip's time. It may say no where `vars_os` would skip a malformed entry.
#[expect(unsafe_code)]
pub(crate) fn is_environment(variables: &[(OsString, OsString)]) -> bool {
    #[cfg(not(target_vendor = "apple"))]
    unsafe extern "C" {
        static mut environ: *mut *mut libc::c_char;
    }
    // SAFETY: the list ends with a null and holds C strings, and nothing past that null is read.
    // Whoever calls `set_var` promises that no thread reads it meanwhile, as libc itself does.
    unsafe {
        #[cfg(target_vendor = "apple")]
        let environ = *libc::_NSGetEnviron();
        let list = environ;
        let is_at = |(index, (name, value)): (usize, &(OsString, OsString))| {
            let entry = *list.add(index);
            !entry.is_null()
                && CStr::from_ptr(entry)
                    .to_bytes()
                    .strip_prefix(name.as_encoded_bytes())
                    .is_some_and(|rest| rest.strip_prefix(b"=") == Some(value.as_encoded_bytes()))
        };
        !list.is_null()
            && variables.iter().enumerate().all(is_at)
            && (*list.add(variables.len())).is_null()
    }
}

pub(crate) fn hide_console(_: &mut Command) {}

/// Makes the missing folders of `path` with mode 0700, and leaves the others as they are.
pub(crate) fn create_private_folders(path: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(path)
}

/// Makes a rename or a removal in `folder` outlast a power cut.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    std::fs::File::open(folder)?.sync_all()
}
