//! A named pipe, checked by its owner's SID. Any user may create a pipe of any name, so the name
//! proves nothing, and the server is allowed to identify us but not to act as us.

#![expect(unsafe_code)]

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use bearerd_proto::{Error, Paths, Result};
use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, ERROR_PIPE_BUSY, HANDLE, LocalFree,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, GetSecurityInfo, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_OVERLAPPED, ReadFile, SECURITY_IDENTIFICATION, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CreateEventW, GetCurrentProcess, INFINITE, OpenProcessToken,
    WaitForSingleObject,
};

use super::{STALL_LIMIT, require_same_user};

const BUSY_PAUSE: Duration = Duration::from_millis(2);

/// A blocking connection. Only overlapped I/O gives a pipe a time-out.
pub struct Stream {
    pipe: File,
    completed: OwnedHandle,
    read_timeout: Option<Duration>,
}

/// A tokio connection.
#[cfg(feature = "tokio")]
pub type AsyncStream = tokio::net::windows::named_pipe::NamedPipeClient;

/// Where the daemon of `paths` listens.
pub fn endpoint(paths: &Paths) -> Result<PathBuf> {
    if let Some(given) = paths.given_endpoint() {
        return Ok(given.into());
    }
    let sid = user_sid().map_err(|error| Error::setup(format!("cannot read our SID: {error}")))?;
    Ok(paths.pipe(&sid))
}

/// Connects to a daemon of this user.
pub fn connect(endpoint: &Path) -> io::Result<Stream> {
    let began = Instant::now();
    let pipe = loop {
        match open(endpoint, began)? {
            Some(pipe) => break pipe,
            None => std::thread::sleep(BUSY_PAUSE),
        }
    };
    // SAFETY: null asks for an unnamed event with default security.
    let event = unsafe { CreateEventW(null(), 1, 0, null()) };
    check((!event.is_null()).into())?;
    // SAFETY: the handle is new and has no other owner.
    let completed = unsafe { OwnedHandle::from_raw_handle(event) };
    Ok(Stream { pipe, completed, read_timeout: None })
}

/// Connects to a daemon of this user.
#[cfg(feature = "tokio")]
pub async fn connect_async(endpoint: &Path) -> io::Result<AsyncStream> {
    let began = Instant::now();
    let handle = loop {
        match open(endpoint, began)? {
            Some(pipe) => break std::os::windows::io::IntoRawHandle::into_raw_handle(pipe),
            None => tokio::time::sleep(BUSY_PAUSE).await,
        }
    };
    // SAFETY: the handle is an overlapped pipe, and its ownership passes here.
    unsafe { AsyncStream::from_raw_handle(handle) }
}

/// `None` while the pipe is busy: it has no backlog, so it takes one client for each accept.
fn open(endpoint: &Path, began: Instant) -> io::Result<Option<File>> {
    let opened = OpenOptions::new()
        .read(true)
        .write(true)
        .custom_flags(FILE_FLAG_OVERLAPPED)
        .security_qos_flags(SECURITY_IDENTIFICATION)
        .open(endpoint);
    match opened.map_err(|error| rename(error, ERROR_PIPE_BUSY, ErrorKind::TimedOut)) {
        Ok(pipe) => require_our_pipe(pipe.as_handle()).map(|()| Some(pipe)),
        Err(error) if error.kind() == ErrorKind::TimedOut && began.elapsed() < STALL_LIMIT => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Fails with `PermissionDenied` unless this user owns the pipe, of which this is either end.
pub fn require_our_pipe(pipe: BorrowedHandle) -> io::Result<()> {
    require_same_user(owner_sid(pipe.as_raw_handle())? == user_sid()?)
}

impl Stream {
    /// Bounds each read, as on a socket.
    pub fn set_read_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout = timeout;
        Ok(())
    }

    /// Runs the operation that `begin` starts. It has ended, one way or another, on return.
    fn transfer(
        &self,
        timeout: Option<Duration>,
        begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
    ) -> io::Result<usize> {
        let (pipe, event) = (self.pipe.as_raw_handle(), self.completed.as_raw_handle());
        let mut overlapped = OVERLAPPED { hEvent: event, ..OVERLAPPED::default() };
        match check(begin(pipe, &mut overlapped)) {
            Err(error) if error.raw_os_error() != Some(ERROR_IO_PENDING as i32) => {
                return Err(error);
            }
            _ => {}
        }
        let milliseconds = timeout.and_then(|limit| limit.as_millis().try_into().ok());
        let mut count = 0;
        // SAFETY: both handles are open, and the last call waits until `overlapped` is out of use.
        let ended = unsafe {
            if WaitForSingleObject(event, milliseconds.unwrap_or(INFINITE)) != 0 {
                CancelIoEx(pipe, &overlapped);
            }
            GetOverlappedResult(pipe, &overlapped, &mut count, 1)
        };
        check(ended)
            .map_err(|error| rename(error, ERROR_OPERATION_ABORTED, ErrorKind::TimedOut))?;
        Ok(count as usize)
    }
}

impl AsRawHandle for Stream {
    fn as_raw_handle(&self) -> HANDLE {
        self.pipe.as_raw_handle()
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().try_into().unwrap_or(u32::MAX);
        // SAFETY: the buffer holds `size` bytes and outlives the transfer.
        let read = self.transfer(self.read_timeout, |pipe, overlapped| unsafe {
            ReadFile(pipe, buffer.as_mut_ptr(), size, null_mut(), overlapped)
        });
        match read {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
            other => other,
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().try_into().unwrap_or(u32::MAX);
        // SAFETY: the slice holds `size` bytes and outlives the transfer.
        self.transfer(Some(STALL_LIMIT), |pipe, overlapped| unsafe {
            WriteFile(pipe, bytes.as_ptr(), size, null_mut(), overlapped)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This process's user, as `S-1-5-21-…`.
pub fn user_sid() -> io::Result<String> {
    // Room for a TOKEN_USER and the largest SID, aligned for the pointer inside.
    let mut user = [0_usize; 32];
    let (mut token, mut used) = (null_mut(), 0);
    // SAFETY: every pointer is to a live local, and the SID lies inside `user`.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let _closed_on_return = OwnedHandle::from_raw_handle(token);
        let size = size_of_val(&user) as u32;
        check(GetTokenInformation(token, TokenUser, user.as_mut_ptr().cast(), size, &mut used))?;
        sid_text((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

fn owner_sid(pipe: HANDLE) -> io::Result<String> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: the handle is open, and `owner` points into `descriptor`, which is freed after use.
    unsafe {
        let code = GetSecurityInfo(
            pipe,
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        );
        if code != 0 {
            return Err(io::Error::from_raw_os_error(code as i32));
        }
        let text = sid_text(owner);
        LocalFree(descriptor);
        text
    }
}

/// # Safety
/// `sid` must be null or point at a valid SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut wide = null_mut();
    // SAFETY: on success `wide` is a NUL-terminated string that is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut wide))?;
        let text = widestring::U16CStr::from_ptr_str(wide).to_string_lossy();
        LocalFree(wide.cast());
        Ok(text)
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn rename(error: io::Error, code: u32, kind: ErrorKind) -> io::Error {
    if error.raw_os_error() == Some(code as i32) { kind.into() } else { error }
}

/// Windows lends no view of its variables, so the caller compares a copy.
pub(crate) fn is_environment(_variables: &[(OsString, OsString)]) -> bool {
    false
}

/// A console program started by a windowed one would flash a window.
pub(crate) fn hide_console(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// New folders inherit the access list of their parent.
pub(crate) fn create_private_folders(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// Windows has no call that flushes a folder.
pub(crate) fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}
