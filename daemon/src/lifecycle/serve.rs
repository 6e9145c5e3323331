//! The daemon's life: lock, load, listen, serve, drain.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use bearerd_client::transport;
use bearerd_proto::{Done, Error, ErrorCode, Mode, Paths, Result, Status};
use tokio::sync::Notify;
use tokio::time::timeout;
use tracing::{error, info, warn};

use super::plan::Goal;
use super::service::{self, Kind, State};
use super::shutdown::Shutdown;
use super::stop::end_daemon;
use super::{detached, locks};
use crate::clock::{self, SECOND};
use crate::credential::{Guard, Registry};
use crate::errors::stopping;
use crate::ipc::{Clients, Daemon, Lifecycle, accept_clients};
use crate::issuer::{self, Environment};
use crate::log;
use crate::os::{self, Inherited, Listener, Lock};
use crate::store::{CredentialsDb, Slots, TokenCache};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// Lets a deletion finish before our last saves, and a folder that was moved by mistake come back.
const DISPLACEMENT_GRACE: Duration = Duration::from_secs(2);

/// The daemon that `start` runs detached. It gives way to one in the foreground.
pub async fn serve_on_demand() -> Result<()> {
    let paths = Paths::from_env()?;
    log::to_file(paths.log())?;
    let (environment, marker) = (read_environment()?, locks::on_demand(&paths));
    let instance = Instance::claim(paths, None)?;
    let _marker = locks::try_take(&marker)?;
    instance.serve(environment, Mode::OnDemand, || detached::report_ready(&Done {})).await
}

/// The daemon that a person or a service manager runs.
pub async fn serve_in_foreground(log_to_file: bool) -> Result<()> {
    take_over_and_serve(log_to_file).await.map_err(|mut error| {
        if log_to_file {
            error!("{error}");
        }
        if error.code == ErrorCode::Busy {
            // Another daemon in the way is for the user to sort out, and no reason to try later.
            error.code = ErrorCode::BadSetup;
        }
        error
    })
}

async fn take_over_and_serve(log_to_file: bool) -> Result<()> {
    let paths = Paths::from_env()?;
    let inherited = os::inherited_socket(&paths.socket()).map_err(unusable(&paths.socket()))?;
    if log_to_file { log::to_file(paths.log()) } else { log::to_stderr() }?;
    let environment = read_environment()?;
    // No client starts another daemon in the gap, as long as the manager listens or we have the
    // start lock. The client whose connection activated us may have that lock, and wait for us.
    let start_lock = if inherited.is_some() {
        None
    } else if Kind::NATIVE != Kind::Windows && matches!(service::state(&paths), State::Active(_)) {
        return Err(socket_is_managed());
    } else {
        locks::take_start(&paths)?
    };
    end_daemon(&paths, Goal::TakeOver)?;
    let ready = || {
        drop(start_lock);
        os::notify_ready().unwrap_or_else(|error| warn!("cannot report readiness: {error}"));
    };
    Instance::claim(paths, inherited)?.serve(environment, Mode::Managed, ready).await
}

fn read_environment() -> Result<Environment> {
    let environment = Environment::read()?;
    environment.warning().inspect(|warning| warn!("{warning}"));
    Ok(environment)
}

/// The right to be this user's one daemon.
struct Instance {
    paths: Paths,
    lock: Rc<Lock>,
    /// A service manager's socket, whose file we leave alone.
    inherited: Option<Inherited>,
}

impl Instance {
    /// Fails with `Busy` if another process is the daemon.
    fn claim(paths: Paths, inherited: Option<Inherited>) -> Result<Self> {
        os::restrict_new_files();
        os::create_private_folder(paths.folder()).map_err(unusable(paths.folder()))?;
        let lock =
            Lock::try_take(&paths.lock()).map_err(unusable(&paths.lock()))?.ok_or_else(|| {
                let pid = Lock::owner(&paths.lock()).unwrap_or(0);
                Error::new(ErrorCode::Busy, format!("a daemon is already running (pid {pid})"))
                    .remedy("see `bearerd status`")
            })?;
        Ok(Self { paths, lock: Rc::new(lock), inherited })
    }

    fn listen(&mut self, endpoint: &Path) -> Result<Listener> {
        let listener = match self.inherited.take() {
            Some(inherited) => Listener::adopt(inherited),
            // We have the lock, so whoever listens is no daemon.
            None if transport::connect(endpoint).is_ok() => return Err(socket_is_managed()),
            None => Listener::bind(endpoint),
        };
        let listener = listener.map_err(unusable(endpoint))?;
        if let Err(error) = os::link_for_containers(endpoint) {
            warn!("cannot put the socket in the folder for containers: {error}");
        }
        Ok(listener)
    }

    /// Serves until told to stop. `ready` is called once clients can connect.
    async fn serve(
        mut self,
        environment: Environment,
        mode: Mode,
        ready: impl FnOnce(),
    ) -> Result<()> {
        let endpoint = transport::endpoint(&self.paths)?;
        let stop_signal = os::stop_signal().map_err(unusable(&endpoint))?;
        let mut hand_over_signal = os::hand_over_signal().map_err(unusable(&endpoint))?;
        let (cache, database) = (self.paths.token_cache(), self.paths.credentials());
        let database = Rc::new(CredentialsDb::new(&database).map_err(unusable(&database))?);
        let cache = Rc::new(TokenCache::load(cache).await.map_err(unusable(cache))?);
        let orphaned = Rc::new(Notify::new());
        let guard = self.guard(orphaned.clone());
        let (paths, config) = (self.paths.clone(), issuer::config_file(&self.paths));
        let registry =
            Registry::load(paths.clone(), config.clone(), cache.clone(), database.clone(), guard)
                .await;
        let listener = self.listen(&endpoint)?;
        let serving =
            Lock::try_take(&self.paths.serving()).map_err(unusable(self.paths.folder()))?;
        let slots = Slots(database.clone());
        let description = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            mode,
            started_at: clock::now().wall / SECOND,
            now: None,
            program: detached::program().display().to_string(),
            endpoint: endpoint.display().to_string(),
            holders: Vec::new(),
            warnings: Vec::new(),
            problems: Vec::new(),
            call_log_failure: None,
            accounts: Vec::new(),
        };
        let shutdown = Shutdown::new(config);
        let daemon = Rc::new(Daemon::new(
            &paths,
            registry,
            slots,
            environment,
            shutdown.clone(),
            description,
        ));
        let clients = Rc::new(Clients::default());
        info!(endpoint = %endpoint.display(), pid = std::process::id(), "listening");
        ready();

        // Cached tokens are served to the last: only new issuances are turned away.
        let stopped = async {
            let handed_over = async {
                loop {
                    hand_over_signal().await;
                    let Err(error) = shutdown.stop(&daemon, true) else { break };
                    warn!("still serving, since {error}");
                    self.heartbeat();
                }
            };
            tokio::select! {
                () = stop_signal => {}
                () = handed_over => {}
                () = self.displaced(&orphaned) => warn!("our folder was deleted or renamed"),
                () = shutdown.agreed.notified() => {}
            }
            drop(serving);
            info!("stopping");
            let finish = async {
                shutdown.drain(&daemon).await;
                tokio::join!(clients.finish_replies(), cache.close(), database.close());
                daemon.call_log.close().await;
            };
            let mut finish = std::pin::pin!(finish);
            while timeout(HEARTBEAT_INTERVAL, &mut finish).await.is_err() {
                self.heartbeat();
            }
        };
        tokio::select! {
            () = accept_clients(&listener, &daemon, &clients) => {}
            () = stopped => {}
        }
        if self.lock.is_in_place() {
            listener.unlink();
        }
        // Whoever waits for the lock takes its release to mean that the process is gone.
        std::mem::forget(self.lock);
        Ok(())
    }

    /// Shows whoever waits for our exit that we are working, and not frozen.
    fn heartbeat(&self) {
        let _ = self.lock.set_modified(UNIX_EPOCH + clock::duration(clock::now().wall));
    }

    /// Returns once our folder is gone for good, or a caller has found it gone.
    async fn displaced(&self, found: &Notify) {
        let stays_gone = async {
            while self.lock.is_in_place() {
                self.lock.displaced().await;
                tokio::time::sleep(DISPLACEMENT_GRACE).await;
            }
        };
        tokio::select! {
            () = stays_gone => {}
            () = found.notified() => {}
        }
    }

    /// With its folder deleted or renamed a daemon can be neither reached nor stopped, and its
    /// next renewal would kill the token of its successor.
    fn guard(&self, orphaned: Rc<Notify>) -> Guard {
        let lock = self.lock.clone();
        Rc::new(move || {
            if lock.is_in_place() {
                return Ok(());
            }
            orphaned.notify_one();
            Err(stopping())
        })
    }
}

/// Why a daemon that the manager did not start may not listen.
fn socket_is_managed() -> Error {
    Error::new(ErrorCode::Busy, "a service manager has the socket")
        .remedy("run `bearerd start`, or `bearerd service uninstall` first")
}

fn unusable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| os::unusable(path, &error)
}
