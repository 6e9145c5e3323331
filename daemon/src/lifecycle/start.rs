//! Makes sure that a daemon runs and has this environment's keys.

use std::time::{Duration, Instant};

use bearerd_client::Client;
use bearerd_proto::{Error, ErrorCode, Needed, Paths, Request, Result, Status};

use super::{client, poll, presence};
use crate::clock::{self, SECOND};
use crate::detached;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::lifecycle::service::Service;
use crate::os::Lock;

/// A daemon that is stopping keeps its lock until its last flight has landed.
const PATIENCE: Duration = Duration::from_secs(30);
/// The turn only saves work, so one whose owner is frozen is not waited for.
const TURN_PATIENCE: Duration = Duration::from_secs(10);
/// How long a service manager gets to start the daemon before it is asked again.
const MANAGER_PATIENCE: Duration = Duration::from_secs(3);
const HOLDER_RETURN: Duration = presence::LONGEST_HOLDER_PAUSE.saturating_mul(4);

pub fn start(paths: &Paths, environment: &Environment) -> Result<Status> {
    let mut start = Start {
        paths,
        environment,
        client: client(paths)?,
        turn: None,
        holder: None,
        service: Service::installed(paths),
        asked_manager: None,
    };
    let began = Instant::now();
    let outcome = poll(PATIENCE, || match start.step(began.elapsed() > TURN_PATIENCE) {
        Err(error) if matches!(error.code, ErrorCode::Busy | ErrorCode::NoDaemon) => None,
        outcome => outcome.transpose(),
    });
    outcome.unwrap_or_else(|| {
        Err(Error::new(ErrorCode::NoAnswer, "no daemon came to serve")
            .remedy("see its log, or run `bearerd restart`"))
    })
}

/// Waits for the turn, for as long as that is worth it.
pub fn take_turn(paths: &Paths) -> Result<Option<Lock>> {
    poll(TURN_PATIENCE, || presence::try_take(&presence::turn(paths)).transpose()).transpose()
}

struct Start<'a> {
    paths: &'a Paths,
    environment: &'a Environment,
    client: Client,
    turn: Option<Lock>,
    /// The pid of the holder that we started.
    holder: Option<u32>,
    /// The installed service, until its manager proves to be out of reach.
    service: Option<Service>,
    asked_manager: Option<Instant>,
}

impl Start<'_> {
    /// Does what is lacking. `None` means that it is time to look again.
    fn step(&mut self, out_of_turn: bool) -> Result<Option<Status>> {
        if self.awaits_manager()? {
            return Ok(None);
        }
        let lacking = match self.lacking() {
            Err(error) if error.code == ErrorCode::NoDaemon => None,
            lacking => Some(lacking?),
        };
        if lacking.as_ref().is_some_and(Vec::is_empty) {
            self.turn = None;
            let status = self.client.status()?;
            return Ok(Some(status).filter(|status| !self.holders_are_returning(status)));
        }
        if self.turn.is_none() && !out_of_turn {
            // Whoever had it may have done our work, so look again first.
            self.turn = presence::try_take(&presence::turn(self.paths))?;
            return Ok(None);
        }
        match lacking {
            // It may have been installed while we waited for the turn.
            None if self.asked_manager.is_none()
                && self.service.is_none()
                && self.finds_service() => {}
            None if self.service.is_some() => self.turn = None,
            None => drop(detached::spawn(&["serve", "--on-demand"], &self.environment.accounts)?),
            Some(_)
                if self.holder.is_some_and(|pid| {
                    Lock::owner(&presence::holder(self.paths, pid)).is_some()
                }) => {}
            Some(_) if self.holders_are_returning(&self.client.status()?) => {}
            Some(accounts) => {
                presence::sweep_holders(self.paths);
                self.holder = Some(detached::spawn(
                    &["hold"],
                    accounts.into_iter().filter_map(|at| self.with_secret(at)),
                )?);
            }
        }
        Ok(None)
    }

    /// Has the service manager start the daemon, if none runs and that is the manager's job.
    fn awaits_manager(&mut self) -> Result<bool> {
        let Some(service) = &self.service else { return Ok(false) };
        if Lock::owner(&self.paths.lock()).is_some() {
            return Ok(false);
        }
        // A `serve` that inherits no socket wants the turn.
        self.turn = None;
        if self.asked_manager.is_none_or(|asked| asked.elapsed() > MANAGER_PATIENCE) {
            match service.reach().map(|()| service.start()) {
                Ok(Ok(())) => {}
                Ok(Err(error)) if Service::installed(self.paths).is_some() => return Err(error),
                _ => self.service = None,
            }
            self.asked_manager = Some(Instant::now());
        }
        Ok(true)
    }

    fn finds_service(&mut self) -> bool {
        self.service = Service::installed(self.paths);
        self.service.is_some()
    }

    /// The positions of the offers that the daemon lacks.
    fn lacking(&self) -> Result<Vec<usize>> {
        let offers = self.environment.offers(&crate::issuer::config_file(self.paths).current());
        self.client.call(&Request::Offer(offers)).map(|Needed { needed }| needed)
    }

    /// `None` for the offer of the environment itself, which every holder gets.
    fn with_secret(&self, position: usize) -> Option<&EnvironmentAccount> {
        self.environment.accounts.iter().filter(|keys| keys.key_pair.is_some()).nth(position)
    }

    /// A new daemon has the keys of the last one's holders only once they have found it.
    fn holders_are_returning(&self, status: &Status) -> bool {
        let age = clock::now().wall - (status.started_at + 1) * SECOND;
        (-SECOND..clock::millis(HOLDER_RETURN)).contains(&age)
            && presence::holders(self.paths).iter().any(|(_, pid)| !status.holders.contains(pid))
    }
}
