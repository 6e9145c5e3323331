//! Guarding and ending processes.

#![expect(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, QueryFullProcessImageNameW,
    TerminateProcess,
};

/// What a process needs from its parent's environment to run at all.
pub const SYSTEM_VARIABLES: &[&str] = &["LOCALAPPDATA", "SystemRoot", "USERPROFILE"];

/// Whether [`ask_to_stop`] lets a process finish its work.
pub const HAS_SIGNALS: bool = false;

/// The spelling by which a variable is looked up: Windows ignores the case of names.
pub fn variable_name(name: String) -> String {
    name.to_ascii_uppercase()
}

/// Windows has no path to a running program other than its file's.
pub const OWN_IMAGE: Option<&str> = None;

/// Keeps Windows Error Reporting from dumping this process's memory.
pub fn protect_memory() -> io::Result<()> {
    // SAFETY: it takes no pointer.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    Ok(())
}

pub fn restrict_new_files() {}

/// Handles have no practical limit, so this only bounds memory.
pub fn descriptor_limit() -> usize {
    16_384
}

pub fn detach() {}

/// Lets go of the pipe on which the parent waits.
pub fn close_stdout() -> io::Result<()> {
    let handle = io::stdout().as_raw_handle();
    // SAFETY: the standard library looks the handle up for each write, and finds none from here on.
    unsafe {
        SetStdHandle(STD_OUTPUT_HANDLE, std::ptr::null_mut());
        drop(OwnedHandle::from_raw_handle(handle));
    }
    Ok(())
}

/// From now on Ctrl-C, a closed console and a shutdown end the returned future instead
/// of the process.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut brk, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    let (mut logoff, mut shutdown) = (ctrl_logoff()?, ctrl_shutdown()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = brk.recv() => {}
            _ = close.recv() => {}
            _ = logoff.recv() => {}
            _ = shutdown.recv() => {}
        }
    })
}

pub fn hand_over_signal() -> io::Result<impl AsyncFnMut()> {
    Ok(async || std::future::pending::<()>().await)
}

/// A process with no console cannot be asked.
pub fn ask_to_stop(pid: u32, _keep_keys: bool) {
    kill(pid);
}

pub fn kill(pid: u32) {
    // SAFETY: the handle is new, and is used only if it was opened.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, pid);
        if !process.is_null() {
            TerminateProcess(OwnedHandle::from_raw_handle(process).as_raw_handle(), 1);
        }
    }
}

/// Whether a window can be opened for the user.
pub fn has_display() -> bool {
    std::env::var_os("SSH_CONNECTION").is_none()
}

/// Opens `url` in the desktop's browser, by `ShellExecute`.
pub fn open_url(url: &str) -> io::Result<()> {
    open::that_detached(url)
}

/// The name of a process's file. Its parent is not known.
pub fn name_and_parent(pid: u32) -> Option<(String, Option<u32>)> {
    let mut path = [0; 1024];
    let mut length = path.len() as u32;
    // SAFETY: the handle is new, and is used only if it was opened. `length` is that of `path`.
    let is_found = unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        let process = (!process.is_null()).then(|| OwnedHandle::from_raw_handle(process))?;
        QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) != 0
    };
    let path = is_found.then(|| String::from_utf16_lossy(&path[..length as usize]))?;
    Some((path.rsplit('\\').next()?.into(), None))
}

/// Windows has no documented way to read another process's arguments.
pub fn arguments_of(_pid: u32) -> Vec<String> {
    Vec::new()
}
