//! Which process is at the other end of each connection, and which programs use each account.
//!
//! A process is looked up once, when it first asks for a token. After that a fetch only compares an id.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::{Rc, Weak};

use bearerd_proto::ProgramStatus;

use crate::clock::{self, Countdown, Millis, SECOND};
use crate::credential::CredentialId;
use crate::os;

/// A program that connects for each fetch counts as using the account for this long after.
const STILL_IN_USE_FOR: Millis = 10 * SECOND;
/// So many processes may have left before we look for those that no longer count.
const FEW_PROCESSES: usize = 64;
/// Programs that carry the connections of others, whose names and pids we cannot see.
const FORWARDERS: [&str; 4] = ["ssh", "sshd", "sshd-session", "socat"];

#[derive(Default)]
pub struct Callers {
    processes: RefCell<HashMap<Option<u32>, Rc<Process>>>,
    /// The number of processes after they were last pruned.
    after_pruning: Cell<usize>,
    runs: RefCell<Vec<Weak<Run>>>,
}

/// The other end of one connection. It is of our own user, or it would not be here.
pub struct Caller {
    /// From the OS. `None` for one that we cannot see, as in another pid namespace.
    pub pid: Option<u32>,
    all: Rc<Callers>,
    process: OnceCell<Rc<Process>>,
    run: RefCell<Option<Rc<Run>>>,
}

/// Shared by all connections of one process.
struct Process {
    program: ProgramStatus,
    /// Ids, as `status` shows them.
    accounts: RefCell<BTreeSet<String>>,
    /// A gateway asks on behalf of its program, which its [`Run`] names.
    is_gateway: Cell<bool>,
    /// Runs from the end of its latest connection.
    grace: Cell<Option<Countdown>>,
}

struct Run {
    program: ProgramStatus,
    accounts: Vec<String>,
}

impl Callers {
    pub fn connected(self: &Rc<Self>, pid: Option<u32>) -> Rc<Caller> {
        Rc::new(Caller {
            pid,
            all: self.clone(),
            process: OnceCell::new(),
            run: RefCell::default(),
        })
    }

    /// The programs that use each account now, by its id.
    pub fn programs(&self) -> HashMap<String, BTreeSet<ProgramStatus>> {
        self.prune();
        let mut programs = HashMap::<_, BTreeSet<_>>::new();
        let mut add = |account: &String, program: &ProgramStatus| {
            programs.entry(account.clone()).or_default().insert(program.clone());
        };
        for run in self.runs.borrow().iter().filter_map(Weak::upgrade) {
            run.accounts.iter().for_each(|account| add(account, &run.program));
        }
        for process in self.processes.borrow().values().filter(|it| !it.is_gateway.get()) {
            process.accounts.borrow().iter().for_each(|account| add(account, &process.program));
        }
        programs
    }

    fn prune(&self) {
        let mut processes = self.processes.borrow_mut();
        processes.retain(|_, process| process.is_current());
        self.after_pruning.set(processes.len());
    }

    fn process(&self, pid: Option<u32>) -> Rc<Process> {
        if self.processes.borrow().len() > 2 * self.after_pruning.get() + FEW_PROCESSES {
            self.prune();
        }
        let mut processes = self.processes.borrow_mut();
        // After its grace, the pid may be another process's.
        if let Some(known) = processes.get(&pid).filter(|known| known.is_current()) {
            return known.clone();
        }
        let (accounts, is_gateway, grace) = Default::default();
        let process = Rc::new(Process { program: program_of(pid), accounts, is_gateway, grace });
        processes.insert(pid, process.clone());
        process
    }
}

impl Process {
    /// Whether it is connected, or has just been.
    fn is_current(self: &Rc<Self>) -> bool {
        Rc::strong_count(self) > 1 || self.grace.get().is_some_and(|it| it.left(clock::now()) > 0)
    }
}

impl Caller {
    pub fn program(&self) -> &ProgramStatus {
        &self.process().program
    }

    pub fn note_use(&self, credential: &CredentialId) {
        let mut accounts = self.process().accounts.borrow_mut();
        if !matches!(credential, CredentialId::Account(id) if accounts.contains(id)) {
            accounts.insert(credential.shown());
        }
    }

    /// Lists a wrapped program for as long as this connection lasts.
    pub fn note_run(&self, program: ProgramStatus, accounts: Vec<String>) {
        // Without a pid it stands for any number of callers, whom one run must not hide.
        self.process().is_gateway.set(self.program().pid.is_some());
        let run = Rc::new(Run { program: program.cleaned(), accounts });
        self.run.replace(Some(run.clone()));
        let mut runs = self.all.runs.borrow_mut();
        runs.retain(|run| run.strong_count() > 0);
        runs.push(Rc::downgrade(&run));
    }

    fn process(&self) -> &Process {
        self.process.get_or_init(|| self.all.process(self.pid))
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(process) = self.process.get() {
            process.grace.set(Some(Countdown::new(clock::now(), STILL_IN_USE_FOR)));
        }
    }
}

/// A command of ours, such as `bearerd token`, asks on behalf of the program that ran it.
fn program_of(pid: Option<u32>) -> ProgramStatus {
    let (name, parent) = pid.and_then(os::name_and_parent).unwrap_or(("?".into(), None));
    let parent = parent.filter(|_| name == env!("CARGO_PKG_NAME"));
    let (name, pid) = parent.and_then(os::name_and_parent).map_or((name, pid), |it| (it.0, parent));
    if FORWARDERS.contains(&name.as_str()) {
        return ProgramStatus { name: format!("(through {name})"), pid: None, read_only: false };
    }
    let name = os::program_name(&name, || pid.map(os::arguments_of).unwrap_or_default());
    ProgramStatus { name, pid, read_only: false }.cleaned()
}
