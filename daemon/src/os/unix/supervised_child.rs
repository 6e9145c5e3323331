//! The child of `run`: it gets our signals, and we end as it did.

#![expect(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::io::Errno;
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
                let is_passed_on = is_passed_on(info.si_signo, Sender::of(&info));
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

/// Who sent a signal, as far as the OS tells.
#[derive(Clone, Copy)]
enum Sender {
    Kernel,
    Process,
    /// A process of another session, where the OS names the one that wrote the key to the
    /// terminal as the sender of that key's signal.
    MaybeTerminal {
        we_are_in_foreground: bool,
    },
}

impl Sender {
    fn of(info: &libc::siginfo_t) -> Self {
        if cfg!(target_os = "linux") {
            return if info.si_code > 0 { Self::Kernel } else { Self::Process };
        }
        // SAFETY: outside Linux it is a plain field.
        let Some(pid) = Pid::from_raw(unsafe { info.si_pid() }.max(0)) else { return Self::Kernel };
        let session = process::getsid(Some(pid));
        // A terminal outlives its signal, and `kill` may not.
        if session == Err(Errno::SRCH) || session == process::getsid(None) {
            return Self::Process;
        }
        Self::MaybeTerminal { we_are_in_foreground: is_in_foreground() }
    }
}

fn is_in_foreground() -> bool {
    // SAFETY: the descriptor is open, and neither call takes a pointer.
    File::open("/dev/tty")
        .is_ok_and(|it| unsafe { libc::tcgetpgrp(it.as_raw_fd()) == libc::getpgrp() })
}

/// A signal from the keyboard is not: the terminal signals the child too, and to many programs a
/// second Ctrl-C means "at once".
fn is_passed_on(signal: i32, sender: Sender) -> bool {
    match (signal, sender) {
        (SIGCHLD, _) | (SIGINT | SIGQUIT, Sender::Kernel) => false,
        (SIGINT | SIGQUIT, Sender::MaybeTerminal { we_are_in_foreground }) => !we_are_in_foreground,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_keyboard_may_have_sent_is_held_back() {
        for (sender, held_back) in [
            (Sender::Kernel, &[SIGINT, SIGQUIT][..]),
            (Sender::MaybeTerminal { we_are_in_foreground: true }, &[SIGINT, SIGQUIT]),
            (Sender::MaybeTerminal { we_are_in_foreground: false }, &[]),
            (Sender::Process, &[]),
        ] {
            let held: Vec<_> =
                PASSED_ON.into_iter().filter(|&it| !is_passed_on(it, sender)).collect();
            assert_eq!(held, held_back);
            assert!(!is_passed_on(SIGCHLD, sender));
        }
    }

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
