//! The cast of a run: one home, three LS accounts with a host each, two logins, their issuers,
//! six brokers with their programs, and a second home behind a forwarded socket.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bearerd::sandbox::Keys;
use bearerd_proto::{Error, ErrorCode, Request, Result, account_id, decode_reply};
use fastrand::Rng;
use rustix::process::{Flock, FlockType, fcntl_getlk};
use serde::de::DeserializeOwned;

use super::authority::{Authority, as_mcp_server};
use super::brokers::{APIS, Brokerage};
use super::far::Far;
use super::ledger::{Book, LIFETIME, Ledger};
use super::roles::ROLES;
use super::{issuers, leaks};
use crate::issuers::program::Program;
use crate::support::{self, Disk, FakeLs, Home, WallClock, Wire};

const SUFFIXES: [&str; 3] = ["A", "B", "C"];
pub const BRIDGES: usize = 4;
/// A detached process gets few variables, but those that `config.toml` names. So the daemon can be
/// started on demand, as a user's is, and still be on our clock.
const PASS_ON_THE_CLOCK: &str = r#"
[server."http://127.0.0.1:1/never-asked"]
header_variables = { a = "LD_PRELOAD", b = "WALL_CLOCK_FILE" }
"#;

pub struct World {
    pub disk: Option<Disk>,
    pub home: Home,
    pub far: Far,
    pub accounts: Vec<Account>,
    /// Nothing needs to ask it: storing a token does not try it.
    pub server_of_pastes: FakeLs,
    pub bridges: [Mutex<Option<Child>>; BRIDGES],
    pub brokerages: Vec<Brokerage>,
    /// That of each role, while its `run` lives.
    pub programs: Vec<Mutex<Option<Program>>>,
    /// The writers of slots and the pasters rest, so that the daemon closes its databases.
    pub hushed: AtomicBool,
    /// The traders who are frozen leave, since their bursts fill pools of connections.
    pub calm: AtomicBool,
    pub over: AtomicBool,
    ledger: Arc<Mutex<Ledger>>,
    binary: String,
    _roots: support::Authority,
}

pub struct Account {
    /// An id, or a server's URL.
    pub id: String,
    pub name: String,
    pub issuer: FakeLs,
    /// The environment of its host.
    variables: Vec<(String, String)>,
    mcp_server: Option<FakeLs>,
}

impl Account {
    pub fn is_login(&self) -> bool {
        self.mcp_server.is_some()
    }
}

impl World {
    pub fn new(binary: String, seed: u64, with_disk: bool) -> Self {
        let mut home = Home::empty();
        let disk = with_disk.then(|| Disk::require(home.paths().folder()));
        home.set("BEARERD_LOG", "trace").configure(PASS_ON_THE_CLOCK);
        // Each `run` would otherwise copy all the machine's roots.
        let roots = support::Authority::generate();
        home.set("SSL_CERT_FILE", roots.file());
        let ledger = Arc::new(Mutex::new(Ledger::new(WallClock::install(&mut home))));
        let (accounts, bridges, brokerages, hushed, calm, over) = Default::default();
        let mut world = Self {
            disk,
            far: Far::of(&home),
            home,
            server_of_pastes: FakeLs::start(),
            accounts,
            bridges,
            brokerages,
            programs: ROLES.iter().map(|_| Mutex::default()).collect(),
            hushed,
            calm,
            over,
            ledger,
            binary,
            _roots: roots,
        };
        let mut rng = Rng::with_seed(seed);
        SUFFIXES.into_iter().for_each(|suffix| world.add_ls(suffix, rng.fork()));
        [true, false].into_iter().for_each(|lenient| world.add_login(lenient, rng.fork()));
        world.brokerages = APIS.map(|api| Brokerage::start(api, &world.ledger, rng.fork())).into();
        world.ledger().daemon_clock.set(world.accounts[0].issuer.now());
        world
    }

    fn add_ls(&mut self, suffix: &str, rng: Rng) {
        let (account, issuer) = (self.accounts.len(), FakeLs::with_lifetime(LIFETIME));
        let keys = Keys::numbered(account.try_into().unwrap());
        issuer.register(&keys);
        self.ledger().books.push(Book::new((*issuer).clone(), 0));
        issuers::serve(&issuer, self.ledger.clone(), account, rng, move |ledger, request| {
            issuers::as_ls(ledger, account, request)
        });
        let id = account_id("ls", issuer.origin(), &keys.app_key);
        let values = [keys.app_key, keys.secret, issuer.origin().into()];
        let names = ["APPKEY", "APPSECRETKEY", "BASEURL"].map(|name| format!("LS_{name}_{suffix}"));
        let (name, variables) = (format!("ls:{suffix}"), names.into_iter().zip(values).collect());
        self.accounts.push(Account { id, name, issuer, variables, mcp_server: None });
    }

    fn add_login(&mut self, lenient: bool, mut rng: Rng) {
        let (account, issuer, server) = (self.accounts.len(), FakeLs::start(), FakeLs::start());
        let (id, origin) = (format!("{}/mcp", server.origin()), issuer.origin().to_owned());
        self.ledger().books.push(Book::new((*issuer).clone(), 1));
        let mut authority = Authority { account, origin: origin.clone(), lenient, previous: None };
        issuers::serve(
            &issuer,
            self.ledger.clone(),
            account,
            rng.fork(),
            move |ledger, request| authority.answer(ledger, request),
        );
        let url = id.clone();
        issuers::serve(&server, self.ledger.clone(), account, rng, move |ledger, request| {
            as_mcp_server(ledger, account, (&url, &origin), request)
        });
        let (name, mcp_server) = (id.clone(), Some(server));
        self.accounts.push(Account { id, name, issuer, variables: Vec::new(), mcp_server });
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// `bearerd`, as the host of `account` runs it.
    pub fn command(&self, account: usize, arguments: &[&str]) -> Command {
        let mut command = self.command_with(&self.accounts[account].variables);
        command.args(arguments);
        command
    }

    /// `bearerd`, with `variables` and no arguments.
    pub fn command_with(&self, variables: &[(String, String)]) -> Command {
        let mut command = self.home.program(&self.binary);
        command.envs(variables.iter().cloned());
        command
    }

    /// One exchange, on `wire` or on a new connection. It starts no daemon, and repeats nothing.
    pub fn call<T: DeserializeOwned>(
        &self,
        wire: &mut Option<Wire>,
        request: &Request,
    ) -> Result<T> {
        self.call_at(&self.home.endpoint(), wire, request)
    }

    pub fn call_at<T: DeserializeOwned>(
        &self,
        socket: &Path,
        wire: &mut Option<Wire>,
        request: &Request,
    ) -> Result<T> {
        let exchange = |mut wire: Wire| {
            wire.stream().write_all(&request.encode()).ok()?;
            wire.line().filter(|line| line.ends_with('\n')).map(|line| (wire, line))
        };
        let open = wire.take().or_else(|| Wire::connect(socket).ok());
        let (kept, line) =
            open.and_then(exchange).ok_or_else(|| Error::new(ErrorCode::NoDaemon, "no daemon"))?;
        *wire = Some(kept);
        leaks::check_reply(self, &line);
        decode_reply(line.as_bytes())
    }

    /// The pid of this home's daemon, from before it listens.
    pub fn daemon(&self) -> Option<u32> {
        lock_owner(&self.home.paths().lock())
    }

    /// The pids of this home's key holders.
    pub fn holders(&self) -> Vec<u32> {
        let files = self.home.paths().folder().join("holders").read_dir();
        files.into_iter().flatten().flatten().filter_map(|file| lock_owner(&file.path())).collect()
    }
}

impl Drop for World {
    /// Runs while the disk is still mounted.
    fn drop(&mut self) {
        self.programs.iter().for_each(|program| drop(lock(program).take()));
        let _ = self.command(0, &["stop"]).output();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.home.paths().log()).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}

fn lock_owner(path: &Path) -> Option<u32> {
    let held = fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock)).ok()??;
    held.pid.map(|pid| pid.as_raw_pid().unsigned_abs())
}

/// A failed check must not keep the other threads from ending.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
