//! Starting a process that has no console and none of our handles.
//!
//! The standard library gives a child every inheritable handle, those that we inherited included.
//! The daemon would then keep an MCP host's pipes open, and the host waits for them to close.

#![expect(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, PipeReader};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_UNICODE_ENVIRONMENT,
    CreateProcessW, DETACHED_PROCESS, DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT,
    GetExitCodeProcess, INFINITE, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW,
    UpdateProcThreadAttribute, WaitForSingleObject,
};

const DETACHED: u32 = DETACHED_PROCESS
    | CREATE_NEW_PROCESS_GROUP
    | CREATE_UNICODE_ENVIRONMENT
    | EXTENDED_STARTUPINFO_PRESENT;

/// As much of [`std::process::Child`] as a detached process needs.
pub struct Child {
    pub stdout: Option<PipeReader>,
    process: OwnedHandle,
    pid: u32,
}

impl Child {
    pub fn id(&self) -> u32 {
        self.pid
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let (process, mut code) = (self.process.as_raw_handle(), 0);
        // SAFETY: the handle is open, and `code` is a live local.
        unsafe {
            WaitForSingleObject(process, INFINITE);
            check(GetExitCodeProcess(process, &mut code))?;
        }
        Ok(ExitStatus::from_raw(code))
    }
}

/// Starts `command` outside the job with which a host ends its children. It gets only the variables
/// that were set on it, a pipe as stdout, and no other stream.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    match spawn(command, DETACHED | CREATE_BREAKAWAY_FROM_JOB) {
        // The job forbids leaving it. If it ends the daemon, the next client starts another.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => spawn(command, DETACHED),
        outcome => outcome,
    }
}

fn spawn(command: &Command, flags: u32) -> io::Result<Child> {
    let (program, variables) = (wide(command.get_program()), environment_block(command));
    let folder = command.get_current_dir().map(|folder| wide(folder.as_os_str()));
    let mut line = wide(&command_line(command)?);
    let (reader, writer) = io::pipe()?;
    let inherited = [writer.as_raw_handle()];
    let mut list = HandleList::new(&inherited)?;

    let mut startup = STARTUPINFOEXW::default();
    startup.StartupInfo.cb = size_of::<STARTUPINFOEXW>() as u32;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdOutput = writer.as_raw_handle();
    startup.lpAttributeList = list.buffer.as_mut_ptr().cast();
    let mut created = PROCESS_INFORMATION::default();
    // SAFETY: every string ends in NUL, all that is pointed at outlives the call, and the two new
    // handles have no other owner.
    let process = unsafe {
        check(SetHandleInformation(inherited[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
        check(CreateProcessW(
            program.as_ptr(),
            line.as_mut_ptr(),
            null(),
            null(),
            1,
            flags,
            variables.as_ptr().cast(),
            folder.as_ref().map_or(null(), Vec::as_ptr),
            (&raw const startup).cast(),
            &mut created,
        ))?;
        drop(OwnedHandle::from_raw_handle(created.hThread));
        OwnedHandle::from_raw_handle(created.hProcess)
    };
    Ok(Child { stdout: Some(reader), process, pid: created.dwProcessId })
}

/// The attribute list that limits a child to `handles`.
struct HandleList<'a> {
    buffer: Vec<usize>,
    handles: &'a [HANDLE],
}

impl<'a> HandleList<'a> {
    fn new(handles: &'a [HANDLE]) -> io::Result<Self> {
        let mut bytes = 0;
        // SAFETY: the first call only gives the size. The list points at `handles`,
        // which it borrows.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut bytes);
            let mut buffer = vec![0_usize; bytes.div_ceil(size_of::<usize>())];
            check(InitializeProcThreadAttributeList(buffer.as_mut_ptr().cast(), 1, 0, &mut bytes))?;
            let mut list = Self { buffer, handles };
            check(UpdateProcThreadAttribute(
                list.buffer.as_mut_ptr().cast(),
                0,
                PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
                list.handles.as_ptr().cast(),
                size_of_val(list.handles),
                null_mut(),
                null(),
            ))?;
            Ok(list)
        }
    }
}

impl Drop for HandleList<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialized before `self` was made.
        unsafe { DeleteProcThreadAttributeList(self.buffer.as_mut_ptr().cast()) };
    }
}

/// Our own subcommands and flags need no escaping, and a path can hold no quote.
fn command_line(command: &Command) -> io::Result<OsString> {
    let mut line = OsString::new();
    for word in std::iter::once(command.get_program()).chain(command.get_args()) {
        let bytes = word.as_encoded_bytes();
        if bytes.contains(&b'"') || bytes.ends_with(b"\\") {
            return Err(ErrorKind::InvalidInput.into());
        }
        line.extend(["\"".as_ref(), word, "\" ".as_ref()]);
    }
    Ok(line)
}

/// `Command` keeps its variables in the order that Windows wants.
fn environment_block(command: &Command) -> Vec<u16> {
    let entries = command
        .get_envs()
        .filter_map(|(name, value)| Some(wide(&[name, value?].join(OsStr::new("=")))));
    entries.flatten().chain([0, 0]).collect()
}

fn wide(text: &OsStr) -> Vec<u16> {
    text.encode_wide().chain([0]).collect()
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
