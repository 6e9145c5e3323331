//! The daemon's side of holders: each offer that we need becomes a [`Lender`] over its connection.
//!
//! A holder that dies or freezes is dropped and its connection closed. One that thaws finds that
//! out before it acts, so no late issuance kills a newer token.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use bearerd_proto::{
    Action, Delivery, Error, ErrorCode, Instruction, Lines, Needed, Offer, Offers, Outcome, Report,
    Result, encode_reply,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tracing::{info, warn};

use crate::credential::{Loan, Registry};
use crate::http;
use crate::lender::{Lender, Pending};
use crate::os::Stream;
use crate::secret::SealingKey;

const PING_LIMIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Holders(RefCell<Vec<Weak<Holder>>>);

/// One connected holder.
struct Holder {
    /// As it names itself, which is also the name of its lock file.
    pid: u32,
    instructions: mpsc::UnboundedSender<Instruction>,
    awaited: RefCell<HashMap<u64, oneshot::Sender<Report>>>,
    next_number: Cell<u64>,
    gone: watch::Sender<bool>,
}

/// One offer of a holder. Dropping it tells the holder to drop the secrets behind it.
struct HeldOffer {
    holder: Rc<Holder>,
    position: usize,
}

/// The positions of the `offers` that would give `registry` something new.
pub fn needed(registry: &Registry, offers: &Offers) -> Result<Vec<usize>> {
    let mut needed = Vec::new();
    for (position, offer) in offers.offers.iter().enumerate() {
        if !registry.has_keys(&offer.identity, &secret_of(offer)?, &offers.route) {
            needed.push(position);
        }
    }
    let environment = offers.environment.as_ref().filter(|it| !registry.has_environment(it));
    needed.extend(environment.map(|_| offers.offers.len()));
    Ok(needed)
}

fn secret_of(Offer { identity, sealing_key }: &Offer) -> Result<SealingKey> {
    let secret = SealingKey::from_hex(sealing_key).filter(|_| identity.is_well_formed());
    secret
        .ok_or_else(|| Error::new(ErrorCode::BadRequest, "that is not an offer of `bearerd start`"))
}

impl Holders {
    fn connected(&self) -> Vec<Rc<Holder>> {
        let mut holders = self.0.borrow_mut();
        holders.retain(|holder| holder.upgrade().is_some_and(|holder| !*holder.gone.borrow()));
        holders.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.connected().iter().map(|holder| holder.pid).collect()
    }

    /// Waits a moment for holders that have been released to exit.
    pub async fn wait_for_exits(&self) {
        let all_gone = async {
            for holder in self.connected() {
                let _ = holder.gone.subscribe().wait_for(|&gone| gone).await;
            }
        };
        let _ = timeout(Duration::from_secs(1), all_gone).await;
    }

    /// Borrows the `needed` of a holder's offers. The result serves its connection until that ends.
    pub fn admit(
        &self,
        registry: &Registry,
        pid: u32,
        offers: &Offers,
        needed: Vec<usize>,
    ) -> Result<HolderSession> {
        let (instructions, queue) = mpsc::unbounded_channel();
        let (awaited, next_number, gone) = Default::default();
        let holder = Rc::new(Holder { pid, instructions, awaited, next_number, gone });
        self.0.borrow_mut().push(Rc::downgrade(&holder));
        for &position in &needed {
            let lender = Rc::new(HeldOffer { holder: holder.clone(), position });
            if let Some(offer) = offers.offers.get(position) {
                let loan =
                    Loan { derived_key: secret_of(offer)?, route: offers.route.clone(), lender };
                registry.borrow_keys(&offer.identity, loan);
            } else if let Some(environment) = &offers.environment {
                registry.borrow_environment(environment.clone(), lender);
            }
        }
        Ok(HolderSession { holder, queue, needed })
    }
}

pub struct HolderSession {
    holder: Rc<Holder>,
    queue: mpsc::UnboundedReceiver<Instruction>,
    needed: Vec<usize>,
}

impl HolderSession {
    pub async fn run(mut self, stream: &mut Stream, lines: &mut Lines) -> io::Result<()> {
        let mut gone = self.holder.gone.subscribe();
        tokio::select! {
            _ = gone.wait_for(|&gone| gone) => Ok(()),
            outcome = self.relay(stream, lines) => outcome,
        }
    }

    async fn relay(&mut self, stream: &mut Stream, lines: &mut Lines) -> io::Result<()> {
        stream.write_all(&encode_reply(&Needed { needed: self.needed.clone() })).await?;
        loop {
            while let Some(line) = lines.next_line() {
                let report = line.ok().and_then(|line| serde_json::from_slice::<Report>(line).ok());
                let report = report.ok_or(io::ErrorKind::InvalidData)?;
                if let Some(waiter) = self.holder.awaited.borrow_mut().remove(&report.number) {
                    let _ = waiter.send(report);
                }
            }
            tokio::select! {
                Some(next) = self.queue.recv() => stream.write_all(&encode_reply(&next)).await?,
                count = stream.read(lines.space()) => match count? {
                    0 => return Ok(()),
                    count => lines.filled(count),
                },
            }
        }
    }
}

impl Drop for HolderSession {
    fn drop(&mut self) {
        info!(pid = self.holder.pid, "a key holder has left");
        self.holder.gone.send_replace(true);
        self.holder.awaited.borrow_mut().clear();
    }
}

impl HeldOffer {
    fn send(&self, action: Action) -> Option<u64> {
        let number = self.holder.next_number.replace(self.holder.next_number.get() + 1);
        let instruction = Instruction { number, offer: self.position, action };
        self.holder.instructions.send(instruction).ok().map(|()| number)
    }

    async fn ask(&self, action: Action) -> Result<Outcome> {
        let limit = PING_LIMIT
            + match action {
                Action::Ping => Duration::ZERO,
                Action::Issue | Action::Revoke { .. } => http::TIMEOUT,
                // A probe follows redirects, and a keychain may wait for the user.
                _ => http::TIMEOUT * (http::MAX_REDIRECTS as u32 + 1),
            };
        let (waiter, report) = oneshot::channel();
        self.holder.awaited.borrow_mut().insert(self.send(action).ok_or_else(holder_gone)?, waiter);
        let Ok(report) = timeout(limit, report).await else {
            warn!(pid = self.holder.pid, "dropping a key holder that does not answer");
            self.holder.gone.send_replace(true);
            return Err(holder_gone());
        };
        let Report { outcome, error, .. } = report.map_err(|_| holder_gone())?;
        error.map_or(Ok(outcome), Err)
    }
}

impl Lender for HeldOffer {
    fn perform(&self, action: Action) -> Pending<'_, Outcome> {
        Box::pin(async {
            // The ping finds a frozen holder in seconds, and before it has anything to act on.
            self.ask(Action::Ping).await.map_err(|error| error.delivery(Delivery::NotSent))?;
            self.ask(action).await
        })
    }

    fn is_gone(&self) -> bool {
        *self.holder.gone.borrow()
    }
}

impl Drop for HeldOffer {
    fn drop(&mut self) {
        self.send(Action::Release);
    }
}

fn holder_gone() -> Error {
    Error::new(ErrorCode::UnknownAccount, "the process that held this account's keys is gone")
        .remedy("run `bearerd start` with them")
        .delivery(Delivery::Unanswered)
}
