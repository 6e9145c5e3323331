//! The child of `run`: it gets our signals, and we end as it did.

#![expect(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// A child process that does not outlive this one.
pub struct SupervisedChild {
    child: Child,
    signals: SignalsInfo<WithRawSiginfo>,
    _watchdog: Option<Watchdog>,
}

/// Kills the child if this process is killed, where the kernel offers no way to ask for that.
struct Watchdog(Child);

impl Watchdog {
    /// A shell that waits for the end of a pipe which only this process holds open.
    fn spawn(child: &Child) -> io::Result<Self> {
        let script = r#"trap '' HUP INT QUIT TERM USR1 USR2; read -r _; kill -KILL "$0""#;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, &child.id().to_string()]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    /// Once the child has been reaped, its id may become another's.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl SupervisedChild {
    /// The command that a shell would run for `program`.
    pub fn command(program: &OsStr) -> Command {
        Command::new(program)
    }

    /// Call it on the main thread: Linux kills the child when the calling thread ends.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // A signal that we ignore, as under nohup, gets no handler, so the child ignores it too.
        let handled = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal));
        let signals = SignalsInfo::new(handled.chain([SIGCHLD]))?;
        #[cfg(target_os = "linux")]
        kill_on_parent_death(command);
        let child = command.spawn()?;
        let _watchdog = if cfg!(target_os = "linux") { None } else { Watchdog::spawn(&child).ok() };
        Ok(Self { child, signals, _watchdog })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The thread that signals the child also reaps it, so its id is never another's.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            for info in self.signals.wait() {
                let is_passed_on = info.si_signo != SIGCHLD && !is_from_keyboard(&info);
                if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| is_passed_on)
                {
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
fn kill_on_parent_death(command: &mut Command) {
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

/// Such a signal is not passed on: the terminal signals the child too, and to many programs a
/// second Ctrl-C means "at once".
fn is_from_keyboard(info: &libc::siginfo_t) -> bool {
    let is_from_kernel = if cfg!(target_os = "linux") {
        info.si_code > 0
    } else {
        // SAFETY: outside Linux it is a plain field.
        unsafe { info.si_pid() == 0 }
    };
    is_from_kernel && [SIGINT, SIGQUIT].contains(&info.si_signo)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watchdog_kills_the_child_when_its_pipe_breaks_and_not_when_it_is_dropped() {
        for (is_broken, signal) in [(true, Some(libc::SIGKILL)), (false, None)] {
            let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            let mut watchdog = Watchdog::spawn(&child).unwrap();
            if is_broken {
                // This closes its stdin, as our death would.
                watchdog.0.wait().unwrap();
            }
            drop(watchdog);
            assert_eq!(child.wait().unwrap().signal(), signal);
        }
    }
}
