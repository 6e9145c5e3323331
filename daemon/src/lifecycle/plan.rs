//! The rules of starting, replacing and stopping a daemon: what is observed in, the next action out.
//!
//! Nothing here does I/O or reads a clock. Any number of commands follow these rules at once, and
//! each observes afresh before every action, since another may have done its work or crashed.

/// What a command that wants a daemon with its secrets has observed.
#[derive(Clone, Copy, Debug)]
pub struct Starting {
    pub found: Found,
    /// It has the start lock, or has waited so long that the lock's owner may be frozen.
    pub may_spawn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    /// No daemon, and no service manager that could start one.
    Nothing,
    /// No daemon, and starting one is the service manager's job.
    DormantService { was_just_asked: bool },
    /// A daemon that is still starting, or already stopping.
    NotServing,
    Serving {
        /// It lacks a secret or the route of this command.
        lacks: bool,
        /// The holder that this command started, or one of the last daemon's, has yet to connect.
        holder_is_due: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartAction {
    Finish,
    Wait,
    /// Wait without the start lock, which a `serve` that inherits no socket needs.
    UnlockAndWait,
    /// Also without the start lock.
    AskManager,
    TakeStartLock,
    SpawnDaemon,
    SpawnHolder,
}

impl Starting {
    pub fn next(self) -> StartAction {
        use StartAction::*;
        match self.found {
            Found::DormantService { was_just_asked: false } => AskManager,
            Found::DormantService { .. } | Found::NotServing => UnlockAndWait,
            Found::Serving { holder_is_due: true, .. } => Wait,
            Found::Serving { lacks: false, .. } => Finish,
            _ if !self.may_spawn => TakeStartLock,
            Found::Nothing => SpawnDaemon,
            Found::Serving { .. } => SpawnHolder,
        }
    }
}

/// Why a command wants the daemon gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// For good, with its secrets.
    Stop,
    /// To be replaced, so it first passes its secrets to a holder.
    HandOver,
    /// The same, for a `serve`, which replaces only a daemon that was started on demand.
    TakeOver,
}

/// How far a command has got with the daemon that it wants gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    NotAsked,
    Unanswered,
    /// It agreed, which for a hand-over means that a holder has its secrets.
    Agreed,
    /// A signal gets no reply: the daemon either exits, or shows a heartbeat and goes on serving.
    Signalled,
}

/// What a command that wants the daemon gone has observed.
#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    pub goal: Goal,
    pub progress: Progress,
    /// Once a daemon has been asked, its successor does not count.
    pub daemon: Option<Process>,
    /// Connecting would make a service manager start a daemon.
    pub is_dormant: bool,
    pub has_signals: bool,
}

/// The process that has the daemon's lock.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub is_on_demand: bool,
    pub is_serving: bool,
    /// It has shown a heartbeat since it was asked.
    pub has_reacted: bool,
    /// It has shown none for longer than a working daemon ever does.
    pub is_silent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopAction {
    Finish,
    Wait,
    /// Send the `stop` request.
    Ask,
    Signal,
    Kill,
    /// Fail, since the daemon would lose something and so goes on serving.
    ReportRefusal,
}

impl Stopping {
    pub fn next(self) -> StopAction {
        use {Progress::*, StopAction::*};
        let takes_over = self.goal == Goal::TakeOver;
        match (self.progress, self.daemon) {
            // A daemon whose lock file was deleted may still answer.
            (NotAsked, None) if !takes_over && !self.is_dormant => Ask,
            (_, None) => Finish,
            (NotAsked, Some(_)) if !takes_over => Ask,
            // One that is starting cannot hand over yet, and one that is stopping need not.
            (NotAsked, Some(daemon)) if !daemon.is_serving && !daemon.is_silent => Wait,
            (NotAsked, Some(daemon)) if !daemon.is_on_demand => Finish,
            (NotAsked, Some(_)) if !self.has_signals => Ask,
            // A service manager may have put its own socket in place of that daemon's.
            (NotAsked | Unanswered, Some(_)) => Signal,
            (_, Some(daemon)) if daemon.has_reacted && daemon.is_serving => ReportRefusal,
            (_, Some(daemon)) if daemon.is_silent => Kill,
            (Agreed | Signalled, Some(_)) => Wait,
        }
    }
}

/// How far the daemon itself is on its way out. It only ever moves down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Serving,
    /// The holders stay for the next daemon, and our own secrets end with us.
    Stopping,
    /// A holder has our secrets too.
    HandedOver,
    /// The holders exit with us.
    Ending,
}

impl Phase {
    /// The phase after a request for `wanted`, and whether a holder must get our secrets first.
    pub fn next(self, wanted: Self) -> (Self, bool) {
        (self.max(wanted), wanted == Self::HandedOver && self < wanted)
    }

    /// A holder that heard "not needed" from a daemon on its way out would exit with the secrets.
    pub fn answers_offers(self) -> bool {
        self == Self::Serving
    }
}
