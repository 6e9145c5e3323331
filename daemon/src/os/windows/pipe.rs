//! The daemon's end of the named pipe. Its descriptor admits one SID, and names that SID as the
//! owner, which is what clients check.

use std::io::{self, ErrorKind};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};

use bearerd_client::transport::{endpoint, require_our_pipe, user_sid};
use bearerd_proto::{Paths, Result};
use interprocess::os::windows::security_descriptor::{AsSecurityDescriptor, SecurityDescriptor};
use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use tokio::sync::Mutex;
use widestring::U16CString;
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::System::Pipes::GetNamedPipeClientProcessId;

pub struct Listener {
    path: PathBuf,
    descriptor: SecurityDescriptor,
    waiting: Mutex<NamedPipeServer>,
}

impl Listener {
    /// Fails if another user has made the pipe.
    ///
    /// It need not be new: a dead daemon's pipe lasts until its last client has closed its end, and
    /// it is the lock that keeps a second daemon out.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let sid = user_sid()?;
        let text = U16CString::from_str_truncate(format!("O:{sid}D:P(A;;GA;;;{sid})"));
        let descriptor = SecurityDescriptor::deserialize(&text)?;
        let first = create_instance(path, &descriptor).map_err(explain_denial)?;
        require_our_pipe(first.as_handle()).map_err(explain_denial)?;
        Ok(Self { path: path.to_owned(), descriptor, waiting: Mutex::new(first) })
    }

    /// The next client and its pid.
    pub async fn accept(&self) -> io::Result<(Stream, Option<u32>)> {
        let mut waiting = self.waiting.lock().await;
        let connected = waiting.connect().await;
        // The next instance comes first, so that the name is never free for another user to take.
        let next = create_instance(&self.path, &self.descriptor)?;
        let instance = std::mem::replace(&mut *waiting, next);
        let pid = client_pid(&instance);
        connected.map(|()| (instance, pid))
    }

    /// A pipe goes with its last handle.
    pub fn unlink(self) {}
}

#[expect(unsafe_code)]
fn create_instance(path: &Path, descriptor: &SecurityDescriptor) -> io::Result<NamedPipeServer> {
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.as_sd().cast_mut(),
        bInheritHandle: 0,
    };
    // SAFETY: the attributes and their descriptor outlive the call, which only reads them.
    unsafe {
        ServerOptions::new()
            .reject_remote_clients(true)
            .create_with_security_attributes_raw(path, (&raw mut attributes).cast())
    }
}

fn explain_denial(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::PermissionDenied => io::Error::other("it belongs to another user"),
        _ => error,
    }
}

/// A client's connection.
pub type Stream = NamedPipeServer;

/// A pipe is in no folder that could be mounted.
pub fn socket_for_containers(_: &Path) -> Option<PathBuf> {
    None
}

pub fn link_for_containers(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn is_linked_for_containers(_: &Path) -> bool {
    false
}

/// Where the run with this `folder` listens.
pub fn endpoint_of_run(_: &Paths, folder: &Path) -> Result<PathBuf> {
    endpoint(&Paths::in_folder(folder))
}

/// A pipe goes with its last handle.
pub fn remove_endpoint_of_run(_: &Paths, _: &Path) {}

/// Sends as much of `line` as the pipe takes at once.
pub fn write_without_waiting(stream: &Stream, line: &[u8]) {
    let _ = stream.try_write(line);
}

#[expect(unsafe_code)]
fn client_pid(pipe: &Stream) -> Option<u32> {
    let mut pid = 0;
    // SAFETY: the handle is borrowed, and the pointer is to a live local.
    (unsafe { GetNamedPipeClientProcessId(pipe.as_raw_handle(), &raw mut pid) } != 0).then_some(pid)
}
