//! The child of `run`: all that it starts ends with us, and we end as it did.

#![expect(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;
use windows_sys::core::BOOL;

pub struct SupervisedChild(Child);

impl SupervisedChild {
    /// The command that a shell would run for `program`. `npx` and `dnx` are `.cmd` files, which
    /// the standard library runs and quotes for, but does not look for.
    pub fn command(program: &OsStr) -> Command {
        // Hosts may strip PATHEXT, without which only a whole name is found.
        let found = ["", ".exe", ".cmd", ".bat"].into_iter().find_map(|extension| {
            let mut name = program.to_owned();
            name.push(extension);
            which::which(name).ok()
        });
        Command::new(found.unwrap_or_else(|| program.into()))
    }

    /// We join the job ourselves, so that the child is in it from its first instruction.
    /// A daemon that is started later breaks away.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` outlives the call that reads it. The handle stays open until
        // this process ends.
        let arranged = unsafe {
            let job = CreateJobObjectW(null(), null());
            !job.is_null()
                && SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0
                && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
                && SetConsoleCtrlHandler(Some(ignore_console_event), 1) != 0
        };
        if arranged { command.spawn().map(Self) } else { Err(io::Error::last_os_error()) }
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        self.0.wait()
    }

    /// Ends this process with the same code.
    pub fn end_like(status: ExitStatus) -> ! {
        std::process::exit(status.code().unwrap_or(1))
    }
}

/// The console tells the child of Ctrl-C too.
extern "system" fn ignore_console_event(_event: u32) -> BOOL {
    1
}
