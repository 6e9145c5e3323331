//! Many commands at once follow the [plan](super::plan) against a model OS, in a seeded order.
//!
//! Observing and acting are separate steps, so every action may rest on an outdated look. A rough
//! run also crashes and freezes any process at any step. Secrets are the bits of a number.

use fastrand::Rng;

use super::plan::{
    Found, Goal, Phase, Process, Progress, StartAction, Starting, StopAction, Stopping,
};

/// In steps, and far more than any process that is not frozen needs.
const PATIENCE: u32 = 4000;
/// Commands begin, and faults strike, within this many steps.
const ARRIVALS: u32 = 500;

#[derive(Clone, Copy, Default)]
struct Daemon {
    pid: u32,
    is_ready: bool,
    is_on_demand: bool,
    phase: Phase,
    secrets: u8,
    frozen_until: u32,
    refused_at: u32,
}

struct Holder {
    secrets: u8,
    /// The pid of the last daemon that it joined.
    joined: u32,
}

/// `start`; `restart`, which hands over first; or `serve`, which takes over and becomes the daemon.
#[derive(Default)]
struct Command {
    secrets: u8,
    stop: Option<(Goal, Progress)>,
    /// The daemon that it wants gone.
    target: u32,
    waiting_since: u32,
    stop_action: Option<StopAction>,
    start_action: Option<(StartAction, u8)>,
    frozen_until: u32,
    has_ended: bool,
}

#[derive(Default)]
struct World {
    time: u32,
    has_service: bool,
    can_spawn_holder: bool,
    daemon: Option<Daemon>,
    holders: Vec<Holder>,
    commands: Vec<Command>,
    start_lock: Option<usize>,
    /// The secrets of which a `start` has said that the daemon has them, less those of a crash.
    promised: u8,
    needless_holders: u32,
}

impl World {
    /// The daemon, if it would answer an offer.
    fn serving(&self) -> Option<Daemon> {
        self.daemon.filter(|it| it.is_ready && it.phase.answers_offers())
    }

    fn secrets_of(&self, daemon: Daemon) -> u8 {
        let joined = self.holders.iter().filter(|holder| holder.joined == daemon.pid);
        joined.fold(daemon.secrets, |all, holder| all | holder.secrets)
    }

    /// Those of a daemon on its way out do not count.
    fn secrets_anywhere(&self) -> u8 {
        let own =
            self.daemon.filter(|it| it.phase == Phase::Serving).map_or(0, |daemon| daemon.secrets);
        self.holders.iter().fold(own, |all, holder| all | holder.secrets)
    }

    /// Only one process gets the daemon's lock.
    fn spawn_daemon(&mut self, secrets: u8, is_on_demand: bool) {
        assert!(!(is_on_demand && self.has_service), "a daemon runs beside the service");
        self.daemon.get_or_insert(Daemon {
            pid: self.time,
            secrets,
            is_on_demand,
            ..Daemon::default()
        });
    }

    fn step_daemon(&mut self) {
        let Some(daemon) = self.daemon.as_mut().filter(|it| it.frozen_until <= self.time) else {
            return;
        };
        daemon.is_ready = true;
        self.daemon.take_if(|daemon| daemon.phase != Phase::Serving);
    }

    /// A holder keeps only what the daemon needs, and exits if that is nothing.
    fn step_holder(&mut self, index: usize) {
        let Some(daemon) = self.serving().filter(|it| it.pid != self.holders[index].joined) else {
            return;
        };
        self.holders[index].secrets &= !self.secrets_of(daemon);
        self.holders[index].joined = daemon.pid;
        self.holders.retain(|holder| holder.secrets != 0);
    }

    /// Returns whether the daemon agrees.
    fn hand_over(&mut self) -> bool {
        let Some(daemon) = &mut self.daemon else { return false };
        let (next, needs_holder) = daemon.phase.next(Phase::HandedOver);
        if needs_holder && daemon.secrets != 0 {
            if !self.can_spawn_holder {
                daemon.refused_at = self.time;
                return false;
            }
            self.holders.push(Holder { secrets: daemon.secrets, joined: 0 });
        }
        daemon.phase = next;
        true
    }

    fn end(&mut self, index: usize) {
        self.commands[index].has_ended = true;
        self.start_lock.take_if(|owner| *owner == index);
    }

    /// What only a crashed or killed process had is lost by no fault of the plan.
    fn excuse_losses(&mut self) {
        self.promised &= self.secrets_anywhere();
    }

    fn step_stop(&mut self, index: usize, goal: Goal, progress: Progress) {
        let (time, command) = (self.time, &mut self.commands[index]);
        if progress == Progress::NotAsked && command.stop_action.is_none() {
            command.target = self.daemon.map_or(0, |daemon| daemon.pid);
        }
        let target = self.daemon.filter(|daemon| daemon.pid == command.target);
        let Some(action) = command.stop_action.take() else {
            let daemon = target.map(|daemon| Process {
                is_on_demand: daemon.is_on_demand,
                is_serving: daemon.is_ready && daemon.phase == Phase::Serving,
                has_reacted: daemon.refused_at >= command.waiting_since,
                is_silent: time > command.waiting_since + PATIENCE,
            });
            let is_dormant = self.has_service && self.daemon.is_none();
            let observed = Stopping { goal, progress, daemon, is_dormant, has_signals: true };
            return command.stop_action = Some(observed.next());
        };
        let answers = self.daemon.is_some_and(|it| it.is_ready && it.frozen_until <= time);
        let progress = match action {
            StopAction::Wait => return,
            StopAction::Finish if goal == Goal::TakeOver => {
                self.spawn_daemon(self.commands[index].secrets, false);
                return self.end(index);
            }
            StopAction::Finish => return command.stop = None,
            StopAction::ReportRefusal => return self.end(index),
            StopAction::Ask if !answers => Progress::Unanswered,
            StopAction::Ask if self.hand_over() => Progress::Agreed,
            StopAction::Ask => return self.end(index),
            StopAction::Signal => {
                if target.is_some() {
                    self.daemon.iter_mut().for_each(|daemon| daemon.frozen_until = 0);
                    self.hand_over();
                }
                Progress::Signalled
            }
            StopAction::Kill => {
                // A loss here is not excused: a signal thaws a frozen daemon, which then hands over.
                self.daemon.take_if(|_| target.is_some());
                return;
            }
        };
        self.commands[index].stop = Some((goal, progress));
        self.commands[index].waiting_since = time;
    }

    fn observe_start(&self, index: usize) -> (StartAction, u8) {
        let command = &self.commands[index];
        let lacking = self.serving().map_or(0, |daemon| command.secrets & !self.secrets_of(daemon));
        let found = match self.serving() {
            Some(daemon) => {
                let is_due = |holder: &Holder| holder.joined != daemon.pid;
                Found::Serving {
                    lacks: lacking != 0,
                    holder_is_due: self.holders.iter().any(is_due),
                }
            }
            None if self.daemon.is_some() => Found::NotServing,
            None if self.has_service => Found::DormantService { was_just_asked: false },
            None => Found::Nothing,
        };
        let may_spawn =
            self.start_lock == Some(index) || self.time > command.waiting_since + PATIENCE;
        (Starting { found, may_spawn }.next(), lacking)
    }

    fn step_start(&mut self, index: usize) {
        let secrets = self.commands[index].secrets;
        let Some((action, lacking)) = self.commands[index].start_action.take() else {
            let decided = self.observe_start(index);
            if decided.0 == StartAction::Finish {
                self.promised |= secrets;
            }
            return self.commands[index].start_action = Some(decided);
        };
        match action {
            StartAction::Finish => self.end(index),
            StartAction::Wait => {}
            StartAction::UnlockAndWait => _ = self.start_lock.take_if(|owner| *owner == index),
            StartAction::AskManager => self.spawn_daemon(0, false),
            StartAction::TakeStartLock => _ = self.start_lock.get_or_insert(index),
            StartAction::SpawnDaemon => self.spawn_daemon(secrets, true),
            StartAction::SpawnHolder => {
                self.needless_holders += u32::from(lacking & self.secrets_anywhere() != 0);
                self.holders.push(Holder { secrets: lacking, joined: 0 });
            }
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        self.time += 1;
        let index = rng.usize(..self.commands.len());
        let command = &self.commands[index];
        match (rng.u8(..4), command.stop) {
            (0, _) => self.step_daemon(),
            (1, _) if !self.holders.is_empty() => self.step_holder(rng.usize(..self.holders.len())),
            _ if command.has_ended || command.frozen_until > self.time => {}
            (_, Some((goal, progress))) => self.step_stop(index, goal, progress),
            (_, None) => self.step_start(index),
        }
        assert_eq!(self.promised & !self.secrets_anywhere(), 0, "a secret was lost");
    }

    fn inject_fault(&mut self, rng: &mut Rng) {
        let (index, until) =
            (rng.usize(..self.commands.len()), self.time + rng.u32(..2 * PATIENCE));
        match rng.u8(..6) {
            0 => self.daemon = None,
            1 => drop(self.holders.pop()),
            2 => self.end(index),
            3 => self.commands[index].frozen_until = until,
            4 => self.daemon.iter_mut().for_each(|daemon| daemon.frozen_until = until),
            _ => self.can_spawn_holder = !self.can_spawn_holder,
        }
        self.excuse_losses();
    }
}

/// Runs commands with one of `goals` each to their ends, with faults in the first `rough_steps`.
fn simulate(seed: u64, goals: &[Option<Goal>], rough_steps: u32) -> World {
    let mut rng = Rng::with_seed(seed);
    let mut world = World { has_service: rng.bool(), can_spawn_holder: true, ..World::default() };
    for _ in 0..rng.u8(2..16) {
        let stop = goals[rng.usize(..goals.len())].map(|goal| (goal, Progress::NotAsked));
        let (secrets, begins) = (rng.u8(..) & rng.u8(..), rng.u32(1..ARRIVALS));
        let command = Command { secrets, stop, ..Command::default() };
        world.commands.push(Command { waiting_since: begins, frozen_until: begins, ..command });
    }
    while world.commands.iter().any(|command| !command.has_ended) {
        if world.time < rough_steps && rng.u8(..40) == 0 {
            world.inject_fault(&mut rng);
        }
        world.step(&mut rng);
        assert!(world.time < 20 * PATIENCE, "a command never ends, with seed {seed}");
    }
    world
}

const ANY_COMMAND: [Option<Goal>; 4] = [None, None, Some(Goal::HandOver), Some(Goal::TakeOver)];

#[test]
fn many_starters_share_one_daemon_and_start_no_needless_holder() {
    for seed in 0..500 {
        let world = simulate(seed, &[None], 0);
        let wanted = world.commands.iter().fold(0, |all, command| all | command.secrets);
        let served = world.serving().map(|daemon| world.secrets_of(daemon));
        assert_eq!((served, world.needless_holders), (Some(wanted), 0), "seed {seed}");
    }
}

#[test]
fn every_command_ends_and_only_a_crash_loses_a_secret() {
    for seed in 0..1000 {
        simulate(seed, &ANY_COMMAND, if seed % 4 == 0 { 0 } else { ARRIVALS });
    }
}
