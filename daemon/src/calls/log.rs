//! The call log: it takes gateways' reports, and makes the records of callers that only pace.
//!
//! A turn only adds to a queue in memory. A task of its own hands that to the file's thread.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{CallBacklog, CallBatch, CallRecord, Error, Paths, Result, Share};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::os;
use crate::store::CallWriter;

/// Reads within this span go in one batch. Any other record ends it.
const BATCH_SPAN: Duration = Duration::from_millis(250);
/// Keeps the writing from competing with the very call that it is about.
const PAUSE_BEFORE_WRITE: Duration = Duration::from_millis(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct CallLog {
    paths: Paths,
    /// Started for the first write.
    writer: OnceCell<CallWriter>,
    backlog: RefCell<CallBacklog>,
    is_writing: Cell<bool>,
    urgent: Notify,
    failure: RefCell<Option<Error>>,
}

impl CallLog {
    pub fn new(paths: Paths) -> Rc<Self> {
        let (writer, is_writing, urgent, failure) = Default::default();
        let backlog = RefCell::new(CallBacklog::new(fastrand::u64(..)));
        Rc::new(Self { paths, writer, backlog, is_writing, urgent, failure })
    }

    /// Logs a call that no gateway reports, under an id of our own.
    pub fn add(self: &Rc<Self>, record: CallRecord) {
        let (source, number) = self.backlog.borrow_mut().next_id();
        self.write_soon(record.share());
        self.backlog.borrow_mut().add(CallRecord { source, number, ..record });
    }

    /// Logs a gateway's record.
    pub fn keep(self: &Rc<Self>, record: CallRecord) {
        self.write_soon(record.share());
        self.backlog.borrow_mut().keep(record.cleaned());
    }

    /// Returns whether a gateway's batch is in the file. If not, we too keep trying, since its run
    /// may be about to end.
    pub async fn save(self: &Rc<Self>, batch: CallBatch) -> bool {
        let calls = batch.calls.into_iter().map(CallRecord::cleaned).collect();
        let batch = CallBatch { calls, ..batch };
        let saved = batch.is_empty() || self.write(batch.clone()).await;
        if !saved {
            self.write_soon(Share::Reads);
            batch.calls.into_iter().for_each(|record| self.keep(record));
        }
        saved
    }

    /// Why the latest write failed, if it did.
    pub fn failure(&self) -> Option<Error> {
        self.failure.borrow().clone()
    }

    /// Writes what is left, as the daemon stops.
    pub async fn close(&self) {
        if !self.backlog.borrow().is_empty() && !self.write_backlog().await {
            let count = self.backlog.borrow().records().count();
            warn!(count, "records are missing from the call log, which cannot be written");
        }
        if let Some(writer) = self.writer.get() {
            writer.close().await;
        }
    }

    fn write_soon(self: &Rc<Self>, share: Share) {
        if share != Share::Reads {
            self.urgent.notify_one();
        }
        if !self.is_writing.replace(true) {
            tokio::task::spawn_local(self.clone().write_until_done());
        }
    }

    async fn write_until_done(self: Rc<Self>) {
        while !self.backlog.borrow().is_empty() || self.failure.borrow().is_some() {
            let _ = timeout(BATCH_SPAN, self.urgent.notified()).await;
            sleep(PAUSE_BEFORE_WRITE).await;
            if !self.write_backlog().await {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        self.is_writing.set(false);
    }

    /// Writes as many records as wait now. Those that come meanwhile are left for a later batch.
    async fn write_backlog(&self) -> bool {
        let mut left = self.backlog.borrow().records().count();
        loop {
            let batch = self.backlog.borrow().batch();
            if !self.write(batch.clone()).await {
                return false;
            }
            self.backlog.borrow_mut().confirm(&batch);
            left = left.saturating_sub(batch.calls.len());
            if left == 0 || batch.calls.is_empty() {
                return true;
            }
        }
    }

    async fn write(&self, batch: CallBatch) -> bool {
        let failure = async { self.writer()?.write(batch).await }.await.err();
        match (self.failure.replace(failure.clone()), &failure) {
            (None, Some(error)) => warn!("{error}"),
            (Some(_), None) => info!("the call log is written again"),
            _ => {}
        }
        failure.is_none()
    }

    fn writer(&self) -> Result<&CallWriter> {
        if let Some(writer) = self.writer.get() {
            return Ok(writer);
        }
        let writer =
            CallWriter::new(&self.paths).map_err(|it| os::unusable(self.paths.folder(), &it))?;
        Ok(self.writer.get_or_init(|| writer))
    }
}
