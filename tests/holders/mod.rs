//! Keys reach the daemon from whichever program has them, however the daemon was started.

#[cfg(target_os = "linux")]
mod crashes;
#[cfg(target_os = "linux")]
mod detached;
#[cfg(target_os = "linux")]
mod folder;
mod handover;
mod hosts;
#[cfg(target_os = "linux")]
mod renewal;
mod secrets;
pub mod settings;
#[cfg(unix)]
mod socket;

use bearerd::sandbox::Keys;

use crate::support::{FakeLs, Home, wait_for, wait_until};

/// A running daemon with no keys, in a home whose commands have the default ones.
fn keyless_daemon(ls: &FakeLs) -> Home {
    let mut home = Home::empty();
    home.run(&["start"]).success();
    home.set_account("", ls, &Keys::default());
    home
}

/// The pid of the one holder, once there is exactly one.
#[track_caller]
fn only_holder(home: &Home) -> u32 {
    wait_for("exactly one holder", || {
        home.status().holders.try_into().ok().map(|[pid]: [_; 1]| pid)
    })
}

#[track_caller]
fn wait_for_no_holder(home: &Home) {
    wait_until("the holders to leave", || home.status().holders.is_empty());
}

/// Reports `token` as refused, which takes an issuance, and gives the next.
#[track_caller]
fn replace(home: &Home, token: &str) -> String {
    home.run_with_input(&["token", "--refused"], token).success()
}

/// The letter that `ps` shows, or `None` for a process that has ended, reaped or not.
#[cfg(target_os = "linux")]
fn process_state(pid: u32) -> Option<char> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|state| !"ZX".contains(*state))
}

#[cfg(target_os = "linux")]
#[track_caller]
fn wait_for_exit(pid: u32) {
    wait_until(&format!("process {pid} to end"), || process_state(pid).is_none());
}
