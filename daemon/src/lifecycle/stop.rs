//! Ends the daemon, also one that no longer answers, as [`Stopping`](plan::Stopping) says.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use bearerd_proto::{Error, ErrorCode, Paths, Request, Result, Stopping};

use super::locks::{self, poll};
use super::plan::{self, Goal, Process, Progress, StopAction};
use super::service::{self, Service};
use super::{older_daemon, reach};
use crate::os::{self, Lock};

/// A daemon that is stopping takes as long as its requests' own time limits allow, and shows a
/// heartbeat each second meanwhile. One that has not for this long is frozen.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// Returns once the daemon and its holders are gone, with the daemon's reply. `None` if there was
/// no process.
pub fn stop(paths: &Paths) -> Result<Option<Stopping>> {
    service::cancel_restarts(paths)?;
    let stopped = end_daemon(paths, Goal::Stop)?;
    if let Some(service) = Service::installed(paths) {
        service.stop();
    }
    let holders = locks::holders(paths);
    for (lock, pid) in &holders {
        // With no daemon to report to, a holder has nothing to finish.
        kill(lock, *pid)?;
    }
    Ok(stopped.or((!holders.is_empty()).then(Stopping::default)))
}

/// Ends the daemon alone, once it has passed its own secrets to a holder.
pub fn hand_over(paths: &Paths) -> Result<()> {
    end_daemon(paths, Goal::HandOver).map(drop)
}

/// Gives the daemon's reply, or `None` if there was no daemon to end.
pub fn end_daemon(paths: &Paths, goal: Goal) -> Result<Option<Stopping>> {
    let mut stop = Stop {
        paths,
        goal,
        progress: Progress::NotAsked,
        pid: None,
        reply: None,
        first_heartbeat: None,
        last_heartbeat: (None, Instant::now()),
    };
    let finished = poll(Duration::MAX, || stop.step().transpose());
    finished.transpose().map(|_| stop.reply)
}

struct Stop<'a> {
    paths: &'a Paths,
    goal: Goal,
    progress: Progress,
    /// The daemon that we mean.
    pid: Option<u32>,
    reply: Option<Stopping>,
    /// The heartbeat as it was when the daemon was asked.
    first_heartbeat: Option<SystemTime>,
    /// The latest one, and since when we have waited for the next.
    last_heartbeat: (Option<SystemTime>, Instant),
}

impl Stop<'_> {
    /// Observes, and takes one action. `None` means that it is time to look again.
    fn step(&mut self) -> Result<Option<()>> {
        let (action, keep_keys) = (self.observe().next(), self.goal != Goal::Stop);
        let pid = self.pid.unwrap_or_default();
        match action {
            StopAction::Finish => return Ok(Some(())),
            StopAction::Wait => {}
            StopAction::Ask => self.ask(keep_keys)?,
            StopAction::Signal => {
                self.note(Progress::Signalled, Some(Stopping::default()));
                os::ask_to_stop(pid, keep_keys);
                if keep_keys && !os::HAS_SIGNALS {
                    return kill(&self.paths.lock(), pid).and(Err(keys_lost()));
                }
            }
            StopAction::Kill => {
                kill(&self.paths.lock(), pid)?;
                if keep_keys && self.progress == Progress::Signalled {
                    return Err(keys_lost());
                }
            }
            StopAction::ReportRefusal => {
                let cause = format!(
                    "the daemon (pid {pid}) would lose keys, a login or a setting if it made way, \
                     and so goes on serving"
                );
                let remedy = format!("{} says why", self.paths.log().display());
                return Err(Error::setup(cause).remedy(remedy));
            }
        }
        Ok(None)
    }

    fn observe(&mut self) -> plan::Stopping {
        let (paths, heartbeat) = (self.paths, locks::heartbeat(self.paths));
        let owner = Lock::owner(&paths.lock());
        if self.progress == Progress::NotAsked {
            self.pid = owner;
        }
        if heartbeat != self.last_heartbeat.0 {
            self.last_heartbeat = (heartbeat, Instant::now());
        }
        let daemon = owner.filter(|_| owner == self.pid).map(|_| Process {
            is_serving: Lock::owner(&paths.serving()) == owner,
            is_on_demand: Lock::owner(&locks::on_demand(paths)) == owner,
            has_reacted: heartbeat != self.first_heartbeat,
            is_silent: self.last_heartbeat.1.elapsed() > LONGEST_SILENCE,
        });
        let (goal, progress, is_dormant) = (self.goal, self.progress, service::is_dormant(paths));
        plan::Stopping { goal, progress, daemon, is_dormant, has_signals: os::HAS_SIGNALS }
    }

    fn ask(&mut self, keep_keys: bool) -> Result<()> {
        let client = reach::client(self.paths)?;
        let checked = if keep_keys { older_daemon::check(self.paths, &client) } else { Ok(()) };
        match checked.and_then(|()| client.call(&Request::Stop { keep_keys })) {
            Ok(reply) => self.note(Progress::Agreed, Some(reply)),
            Err(error)
                if error.code == ErrorCode::NoDaemon
                    || (error.code == ErrorCode::NoAnswer && self.pid.is_some()) =>
            {
                self.note(Progress::Unanswered, self.pid.map(|_| Stopping::default()));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Records a request to the daemon, from which its silence is counted.
    fn note(&mut self, progress: Progress, reply: Option<Stopping>) {
        self.first_heartbeat = locks::heartbeat(self.paths);
        self.last_heartbeat = (self.first_heartbeat, Instant::now());
        (self.progress, self.reply) = (progress, reply);
    }
}

fn keys_lost() -> Error {
    Error::setup("the daemon hung and was killed, so its own keys are lost")
        .remedy("run `bearerd start` with them")
}

/// Kills `pid`, unless it has let go of `lock`, and waits until it has.
fn kill(lock: &Path, pid: u32) -> Result<()> {
    let gone = || (Lock::owner(lock) != Some(pid)).then_some(());
    let killed = || {
        os::kill(pid);
        poll(TIME_TO_DIE, gone)
    };
    gone().or_else(killed).ok_or_else(|| {
        Error::new(ErrorCode::NoAnswer, format!("process {pid} will not end"))
            .remedy("it may be stuck on a disk")
    })
}
