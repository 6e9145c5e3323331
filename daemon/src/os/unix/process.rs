//! Starting, guarding and ending processes.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use tokio::io::AsyncReadExt;

/// What a process needs from its parent's environment to run at all.
pub const SYSTEM_VARIABLES: &[&str] = &["HOME"];
/// Whether [`ask_to_stop`] lets a process finish its work.
pub const HAS_SIGNALS: bool = true;
/// A path to the running program that works even after its file has been moved or removed.
pub const OWN_IMAGE: Option<&str> =
    if cfg!(target_os = "linux") { Some("/proc/self/exe") } else { None };
/// macOS refuses more, whatever its hard limit says.
const MAX_DESCRIPTORS: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

/// The spelling by which a variable is looked up.
pub fn variable_name(name: String) -> String {
    name
}

/// Keeps this process's memory out of core dumps and, on Linux, from debuggers and `/proc`.
pub fn protect_memory() -> io::Result<()> {
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

/// Makes every file and socket that this process creates private from the start.
pub fn restrict_new_files() {
    process::umask(rustix::fs::Mode::from_raw_mode(0o077));
}

/// Raises the limit on open descriptors as far as is allowed, and returns it.
pub fn descriptor_limit() -> usize {
    let limit = process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(MAX_DESCRIPTORS);
    let raised = process::setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    raised.map_or(limit.current.unwrap_or(wanted).min(wanted), |()| wanted) as usize
}

/// Starts a process that will call [`detach`].
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Leaves the parent's session, and drops the descriptors that it leaked: a host waits for its
/// pipes to close. It must run before this process opens anything.
pub fn detach() {
    let _ = process::setsid();
    #[expect(unsafe_code)]
    // SAFETY: nothing in this process owns a descriptor above stderr yet.
    unsafe {
        close_fds::close_open_fds(3, &[]);
    }
}

/// Closes the pipe on which the parent waits.
pub fn close_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// From now on SIGTERM and SIGINT end the returned future instead of the process.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut signalled = signal_waiter(&[SIGINT, SIGTERM])?;
    Ok(async move { signalled().await })
}

/// The same for SIGUSR1, which asks a daemon to pass its secrets to a holder and then stop. Each call
/// waits for the next one.
pub fn hand_over_signal() -> io::Result<impl AsyncFnMut()> {
    signal_waiter(&[SIGUSR1])
}

/// A function that waits for the next of `signals`.
fn signal_waiter(signals: &[i32]) -> io::Result<impl AsyncFnMut() + use<>> {
    let (receiver, sender) = UnixStream::pair()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    receiver.set_nonblocking(true)?;
    let mut receiver = tokio::net::UnixStream::from_std(receiver)?;
    Ok(async move || {
        let _ = receiver.read_u8().await;
    })
}

/// Asks a process to stop, and resumes it if it is suspended. With `keep_keys`, a daemon first
/// passes its secrets to a holder.
pub fn ask_to_stop(pid: u32, keep_keys: bool) {
    send(pid, if keep_keys { Signal::USR1 } else { Signal::TERM });
    send(pid, Signal::CONT);
}

pub fn kill(pid: u32) {
    send(pid, Signal::KILL);
}

fn send(pid: u32, signal: Signal) {
    if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
        let _ = process::kill_process(pid, signal);
    }
}

/// Whether a window can be opened for the user.
pub fn has_display() -> bool {
    let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(target_os = "macos") {
        !set("SSH_CONNECTION")
    } else {
        set("DISPLAY") || set("WAYLAND_DISPLAY")
    }
}

/// Opens `url` in the desktop's browser. The opener is watched for a minute, since it
/// can fail late.
pub fn open_url(url: &str) -> io::Result<()> {
    open::that_detached_with_timeout(url, std::time::Duration::from_secs(60))
}

/// The name of a process, as `ps` shows it, and its parent's id.
#[cfg(not(target_os = "macos"))]
pub fn name_and_parent(pid: u32) -> Option<(String, Option<u32>)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // It reads `pid (name) state parent`, and the name may have any character.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.into(), rest.split(' ').nth(1).and_then(|parent| parent.parse().ok())))
}

/// The name of a process, as `ps` shows it, and its parent's id.
#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
pub fn name_and_parent(pid: u32) -> Option<(String, Option<u32>)> {
    let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::uninit();
    let (pid, size) = (pid.try_into().ok()?, size_of::<libc::proc_bsdinfo>() as i32);
    // SAFETY: the buffer has the size that is stated, and is read only if all of it was written.
    let info = unsafe {
        let written =
            libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size);
        (written == size).then(|| info.assume_init())?
    };
    let name: Vec<_> = info.pbi_comm.iter().map(|&c| c as u8).take_while(|&c| c != 0).collect();
    Some((String::from_utf8_lossy(&name).into(), Some(info.pbi_ppid)))
}

/// The arguments of a process. There are none where there is no `/proc`.
pub fn arguments_of(pid: u32) -> Vec<String> {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').skip(1).map(Into::into).collect()
}
