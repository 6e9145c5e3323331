//! Tells the daemon which program this run wraps, and what became of each of its calls.
//!
//! No call waits for any of this. Records go in batches, and stay here until the daemon has them on
//! disk, so they outlast its restart.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{
    CallBacklog, CallKind, CallOutcome, CallRecord, Error, ErrorCode, Identity, Paths,
    ProgramStatus, Recorded, Request, Result, RunReport, Share,
};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::clock::{self, Millis};
use crate::lifecycle::Starter;
use crate::os::{self, Lock};

/// Calls within this span go in one batch.
const BATCH_SPAN: Duration = Duration::from_millis(100);
/// How often we look for a new daemon, and try again after a failure.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// The longest that a daemon which does not answer holds up the end of the run.
const FLUSH_LIMIT: Duration = Duration::from_secs(3);

/// The records of one run.
pub struct Records {
    paths: Paths,
    client: AsyncClient,
    program: RefCell<ProgramStatus>,
    accounts: RefCell<Vec<String>>,
    backlog: RefCell<CallBacklog>,
    news: Notify,
}

/// One call. Its outcome is reported when it is dropped, however the call has ended.
pub struct Record {
    records: Rc<Records>,
    begun: CallRecord,
    /// On the monotonic clock.
    begun_at: Millis,
    outcome: Cell<CallOutcome>,
}

impl Records {
    /// `command` is the program and its arguments.
    pub fn new(paths: &Paths, command: &[OsString], read_only: bool) -> Result<Rc<Self>> {
        let mut words = command.iter().map(|word| word.to_string_lossy().into_owned());
        let name = os::program_name(&words.next().unwrap_or_default(), || words.collect());
        Ok(Rc::new(Self {
            paths: paths.clone(),
            client: AsyncClient::with(paths, Launcher::default())?,
            program: RefCell::new(ProgramStatus { name, pid: None, read_only }),
            accounts: RefCell::default(),
            backlog: RefCell::new(CallBacklog::new(fastrand::u64(..))),
            news: Notify::new(),
        }))
    }

    /// Begins to report, now that the program runs.
    pub fn start(self: &Rc<Self>, pid: u32) {
        // On the daemon's machine, the pid may be another process's.
        self.program.borrow_mut().pid = (!self.is_far()).then_some(pid);
        tokio::task::spawn_local(self.clone().keep_reporting());
    }

    pub(super) fn add_account(&self, id: &str) {
        self.accounts.borrow_mut().push(id.into());
        self.news.notify_one();
    }

    pub(super) fn begin(
        self: &Rc<Self>,
        account: &Identity,
        call: &str,
        kind: CallKind,
    ) -> Rc<Record> {
        let (now, (source, number)) = (clock::now(), self.backlog.borrow_mut().next_id());
        let ProgramStatus { name: program, pid, .. } = self.program.borrow().clone();
        let begun = CallRecord {
            source,
            number,
            time_ms: now.wall,
            program,
            pid,
            account: account.name.clone(),
            account_id: account.id.clone(),
            call: call.into(),
            kind,
            outcome: CallOutcome::Unknown,
            duration_ms: None,
            count: 1,
        };
        let outcome = Cell::new(CallOutcome::Unsent);
        Rc::new(Record { records: self.clone(), begun, begun_at: now.monotonic, outcome })
    }

    /// Reports what is left as the run ends. Gives a warning if that fails.
    pub async fn flush(&self, starter: &Starter) -> Option<String> {
        if self.backlog.borrow().is_empty() {
            return None;
        }
        let report = async || {
            let late = |_| Error::new(ErrorCode::NoAnswer, "the daemon did not answer in time");
            timeout(FLUSH_LIMIT, self.report_all()).await.map_err(late)?
        };
        let mut outcome = report().await;
        // Reads are not worth undoing a `bearerd stop` for.
        let is_worth_a_start = self.backlog.borrow().records().any(|it| it.share() != Share::Reads);
        if is_worth_a_start && outcome.as_ref().is_err_and(|it| it.code == ErrorCode::NoDaemon) {
            outcome = starter.start().await.and(report().await);
        }
        Some(format!("the latest calls may be missing from the call log: {}", outcome.err()?))
    }

    fn is_far(&self) -> bool {
        self.paths.given_endpoint().is_some()
    }

    /// What our clock shows, if the daemon may have another.
    fn stated_clock(&self) -> Option<Millis> {
        self.is_far().then(|| clock::now().wall)
    }

    fn add(&self, record: CallRecord) {
        self.backlog.borrow_mut().add(record);
        self.news.notify_one();
    }

    async fn keep_reporting(self: Rc<Self>) {
        // The lock tells whether a daemon runs. Connecting would have a service manager start one.
        let serving = || Lock::owner(&self.paths.serving());
        loop {
            let told = serving();
            let has_failed = self.report().await.is_err();
            if !has_failed && !self.backlog.borrow().is_empty() {
                self.news.notify_one();
            }
            while timeout(CHECK_INTERVAL, self.news.notified()).await.is_err() {
                // Only a report finds out that a far daemon is new, or that its tunnel is.
                if self.is_far()
                    || serving().is_some_and(|daemon| has_failed || Some(daemon) != told)
                {
                    break;
                }
            }
            // Only we know of a blocked call, and a host may kill us over it.
            let is_blocked = |it: &CallRecord| it.outcome == CallOutcome::Blocked;
            if has_failed || !self.backlog.borrow().records().any(is_blocked) {
                sleep(BATCH_SPAN).await;
            }
        }
    }

    async fn report_all(&self) -> Result<()> {
        while !self.backlog.borrow().is_empty() {
            self.report().await?;
        }
        Ok(())
    }

    async fn report(&self) -> Result<()> {
        let batch = self.backlog.borrow().batch();
        let (program, accounts) = (self.program.borrow().clone(), self.accounts.borrow().clone());
        let request = Request::Record(RunReport {
            program,
            accounts,
            now_ms: self.stated_clock(),
            batch: batch.clone(),
        });
        match self.client.call(&request).await {
            Ok(Recorded { saved: true }) => {
                self.backlog.borrow_mut().confirm(&batch);
                Ok(())
            }
            Ok(_) => Err(Error::new(ErrorCode::StoreUnwritable, "the daemon cannot write it")
                .remedy("see `bearerd status`")),
            Err(error) if error.code == ErrorCode::BadRequest => {
                Err(Error::setup("the daemon is too old to keep one")
                    .remedy("run `bearerd restart`"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Record {
    /// A read-only run does not let the call pass.
    pub fn blocked(&self) {
        self.outcome.set(CallOutcome::Blocked);
    }

    /// What the daemon logs as it gives the call its turn, in case we are killed. A read is only
    /// counted, at its end.
    pub fn at_turn(&self) -> Option<CallRecord> {
        (self.begun.kind != CallKind::Read).then(|| self.begun.clone().cleaned())
    }

    /// What to state as `now_ms` beside [`at_turn`](Self::at_turn).
    pub fn stated_clock(&self) -> Option<Millis> {
        self.records.stated_clock()
    }

    /// Runs `send`, whose result `outcome` reads. Meanwhile the call may have reached the broker.
    pub async fn sending<T>(
        &self,
        send: impl Future<Output = T>,
        outcome: impl FnOnce(&T) -> CallOutcome,
    ) -> T {
        let before = self.outcome.replace(CallOutcome::Unknown);
        // In case the daemon is killed before it has written its own copy.
        self.at_turn().into_iter().for_each(|record| self.records.add(record));
        let result = send.await;
        // A second try that does not leave takes nothing from the first.
        self.outcome.set(match outcome(&result) {
            CallOutcome::Unsent => before,
            outcome => outcome,
        });
        result
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let duration = clock::now().monotonic - self.begun_at;
        let duration_ms = Some(duration.try_into().unwrap_or(u32::MAX));
        self.records.add(CallRecord {
            outcome: self.outcome.get(),
            duration_ms,
            ..self.begun.clone()
        });
    }
}
