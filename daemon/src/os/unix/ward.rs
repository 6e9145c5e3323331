//! A child that this process stands in for: it gets our signals, and we end as it did.

#![expect(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub struct Ward {
    child: Child,
    signals: SignalsInfo<WithRawSiginfo>,
}

impl Ward {
    /// The command that a shell would run for `program`.
    pub fn command(program: &OsStr) -> Command {
        Command::new(program)
    }

    /// Call it on the main thread: Linux kills the child when the calling thread ends.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // One that we ignore, as under nohup, the child inherits as ignored only if we leave it so.
        let heeded = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal));
        let signals = SignalsInfo::new(heeded.chain([SIGCHLD]))?;
        #[cfg(target_os = "linux")]
        end_with_us(command);
        Ok(Self { child: command.spawn()?, signals })
    }

    /// The thread that signals the child also reaps it, so its id is never another's.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            for info in self.signals.wait() {
                let is_news = info.si_signo != SIGCHLD && !is_from_keyboard(&info);
                if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| is_news) {
                    let _ = process::kill_process(Pid::from_child(&self.child), signal);
                }
            }
        }
    }

    /// Ends this process with the same code, or by the same signal.
    pub fn end_like(status: ExitStatus) -> ! {
        if let Some(signal) = status.signal() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }
}

#[cfg(target_os = "linux")]
fn end_with_us(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    let parent = process::getpid();
    let arrange = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // We may have been killed just before that.
        if process::getppid() == Some(parent) {
            Ok(())
        } else {
            Err(io::ErrorKind::Interrupted.into())
        }
    };
    // SAFETY: it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(arrange) };
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The terminal signals the child too, and to many programs a second Ctrl-C means "at once".
fn is_from_keyboard(info: &libc::siginfo_t) -> bool {
    let is_from_kernel = if cfg!(target_os = "linux") {
        info.si_code > 0
    } else {
        // SAFETY: outside Linux it is a plain field.
        unsafe { info.si_pid() == 0 }
    };
    is_from_kernel && [SIGINT, SIGQUIT].contains(&info.si_signo)
}
