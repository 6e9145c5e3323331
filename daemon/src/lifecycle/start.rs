//! Makes sure that a daemon runs and can borrow this environment's secrets, as [`Starting`] says.

use std::time::{Duration, Instant};

use bearerd_client::Client;
use bearerd_proto::{
    AccountState, Done, Error, ErrorCode, Needed, Paths, Request, Result, SOCKET_VARIABLE, Status,
};

use super::locks::{self, LONGEST_HOLDER_PAUSE, START_LOCK_PATIENCE, poll};
use super::plan::{Found, StartAction, Starting};
use super::service::Service;
use super::{detached, former_folder, reach};
use crate::clock::{self, SECOND};
use crate::issuer::{self, Environment};
use crate::os::Lock;

/// A daemon that is stopping keeps its lock until its last issuance has ended.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a service manager gets to start the daemon before it is asked again.
const MANAGER_PATIENCE: Duration = Duration::from_secs(3);
/// How long the last daemon's holders get to find a new one.
const HOLDER_RETURN: Duration = LONGEST_HOLDER_PAUSE.saturating_mul(4);

/// Gives the status of the daemon, once it lacks nothing that `environment` has.
pub fn start(paths: &Paths, environment: &Environment) -> Result<Status> {
    if paths.given_endpoint().is_some() {
        return require_keys(reach::status(paths)?, environment);
    }
    former_folder::move_and_report(paths);
    let mut start = Start {
        paths,
        environment,
        client: reach::client(paths)?,
        began: Instant::now(),
        lock: None,
        holder: None,
        asked_manager: None,
        manager_is_unreachable: false,
    };
    let outcome = poll(PATIENCE, || match start.step() {
        // The daemon came or went between our look and our action.
        Err(error) if is_passing(&error) => None,
        outcome => outcome.transpose(),
    });
    outcome.unwrap_or_else(|| {
        Err(Error::new(ErrorCode::NoAnswer, "no daemon came to serve")
            .remedy("see its log, or run `bearerd restart`"))
    })
}

/// Nothing is lent through a given endpoint, so its daemon must have the keys already.
fn require_keys(status: Status, environment: &Environment) -> Result<Status> {
    let has_keys = |id: &str| {
        status
            .accounts
            .iter()
            .any(|account| account.id == id && account.state != AccountState::NoKeys)
    };
    let Some((lacking, _)) = environment.with_secrets().find(|(it, _)| !has_keys(&it.id)) else {
        return Ok(status);
    };
    let cause = format!("the daemon lacks this environment's keys for `{}`", lacking.name);
    Err(Error::new(ErrorCode::UnknownAccount, cause)
        .remedy(format!("run `bearerd start` with them on the daemon's side of {SOCKET_VARIABLE}")))
}

/// Whether a daemon runs, or would get secrets from a holder or a service's settings.
pub fn may_have_secrets(paths: &Paths) -> bool {
    paths.given_endpoint().is_some()
        || Lock::owner(&paths.lock()).is_some()
        || !locks::holders(paths).is_empty()
        || Service::installed(paths).is_some()
}

fn is_passing(error: &Error) -> bool {
    matches!(error.code, ErrorCode::Busy | ErrorCode::NoDaemon)
}

struct Start<'a> {
    paths: &'a Paths,
    environment: &'a Environment,
    client: Client,
    began: Instant,
    /// The start lock, while we have it.
    lock: Option<Lock>,
    /// The pid of the holder that we started.
    holder: Option<u32>,
    asked_manager: Option<Instant>,
    /// If so, the service counts as not installed.
    manager_is_unreachable: bool,
}

impl Start<'_> {
    /// Observes, and takes one action. `None` means that it is time to look again.
    fn step(&mut self) -> Result<Option<Status>> {
        let may_spawn = self.lock.is_some() || self.began.elapsed() > START_LOCK_PATIENCE;
        let (found, needed, status) = self.observe()?;
        match (Starting { found, may_spawn }).next() {
            StartAction::Finish => return Ok(status),
            StartAction::Wait => {}
            StartAction::UnlockAndWait => self.lock = None,
            StartAction::AskManager => self.ask_manager()?,
            StartAction::TakeStartLock => self.lock = locks::try_take(&locks::start(self.paths))?,
            StartAction::SpawnDaemon => {
                detached::spawn::<Done>(&["serve", "--on-demand"], &self.environment.accounts)?;
            }
            StartAction::SpawnHolder => self.spawn_holder(&needed)?,
        }
        Ok(None)
    }

    /// With a daemon that serves come the positions of the offers that it lacks, and its status.
    fn observe(&self) -> Result<(Found, Vec<usize>, Option<Status>)> {
        let has_daemon = Lock::owner(&self.paths.lock()).is_some();
        if !has_daemon && !self.manager_is_unreachable && Service::installed(self.paths).is_some() {
            let was_just_asked =
                self.asked_manager.is_some_and(|at| at.elapsed() < MANAGER_PATIENCE);
            return Ok((Found::DormantService { was_just_asked }, Vec::new(), None));
        }
        let offers = self.environment.offers(&issuer::config_file(self.paths).current());
        let Needed { needed } = match self.client.call(&Request::Offer(offers)) {
            Err(error) if is_passing(&error) => {
                let found = if has_daemon { Found::NotServing } else { Found::Nothing };
                return Ok((found, Vec::new(), None));
            }
            reply => reply?,
        };
        let (lacks, status) = (!needed.is_empty(), self.client.status()?);
        let is_alive = |pid| Lock::owner(&locks::holder(self.paths, pid)).is_some();
        let holder_is_due =
            (lacks && self.holder.is_some_and(is_alive)) || self.holders_are_returning(&status);
        Ok((Found::Serving { lacks, holder_is_due }, needed, Some(status)))
    }

    /// A new daemon has the secrets of the last one's holders only once they have found it.
    fn holders_are_returning(&self, status: &Status) -> bool {
        let age = clock::now().wall - (status.started_at + 1) * SECOND;
        (-SECOND..clock::millis(HOLDER_RETURN)).contains(&age)
            && locks::holders(self.paths).iter().any(|(_, pid)| !status.holders.contains(pid))
    }

    fn ask_manager(&mut self) -> Result<()> {
        self.lock = None;
        let Some(service) = Service::installed(self.paths) else { return Ok(()) };
        self.manager_is_unreachable = service.reach().is_err();
        let started = if self.manager_is_unreachable { Ok(()) } else { service.start() };
        self.asked_manager = Some(Instant::now());
        // A failure does not matter if the service has been uninstalled meanwhile.
        Service::installed(self.paths).map_or(Ok(()), |_| started)
    }

    /// The holder gets the accounts at the positions `needed`, and always the logins' variables.
    fn spawn_holder(&mut self, needed: &[usize]) -> Result<()> {
        let offered = self.environment.accounts.iter().filter(|keys| keys.key_pair.is_some());
        let accounts = needed.iter().filter_map(|&position| offered.clone().nth(position));
        locks::sweep_holders(self.paths);
        self.holder = Some(detached::spawn::<Done>(&["hold"], accounts)?.0);
        Ok(())
    }
}
