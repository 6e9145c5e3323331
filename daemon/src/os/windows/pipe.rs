//! The daemon's end of the named pipe. Its descriptor admits one SID, and names that SID as the
//! owner, which is what clients check.

use std::io::{self, ErrorKind};
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

use bearerd_client::transport::{require_our_pipe, user_sid};
use interprocess::os::windows::security_descriptor::{AsSecurityDescriptor, SecurityDescriptor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use tokio::sync::Mutex;
use widestring::U16CString;
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;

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

    pub async fn accept(&self) -> io::Result<Stream> {
        let mut waiting = self.waiting.lock().await;
        let connected = waiting.connect().await;
        // The next instance comes first, so that the name is never free for another user to take.
        let next = create_instance(&self.path, &self.descriptor)?;
        let instance = std::mem::replace(&mut *waiting, next);
        connected.map(|()| Stream(instance))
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
pub struct Stream(NamedPipeServer);

impl Stream {
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).await
    }

    pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await
    }

    /// Sends a last line if that can be done without waiting.
    pub fn farewell(&mut self, line: &[u8]) {
        let _ = self.0.try_write(line);
    }
}
