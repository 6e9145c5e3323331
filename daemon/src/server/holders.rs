//! The daemon's side of key holders: each stands in a keyring for a secret that we do not have.
//!
//! A holder that dies or freezes is dropped and its connection closed. One that thaws finds that
//! out before it acts, so no late issuance kills a newer token.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use bearerd_proto::{
    Action, Delivery, Error, ErrorCode, Grant, Lines, Needed, Offer, Order, Report, Result,
    encode_reply,
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tracing::{info, warn};

use crate::broker::{Accounts, KeySource, Pending};
use crate::http;
use crate::os::Stream;
use crate::secret::SealingKey;

const PING_LIMIT: Duration = Duration::from_secs(3);
const CALL_LIMIT: Duration = http::TIMEOUT.saturating_add(PING_LIMIT);

#[derive(Default)]
pub struct Holders(RefCell<Vec<Weak<Link>>>);

/// One holder's connection.
struct Link {
    pid: u32,
    orders: mpsc::UnboundedSender<Order>,
    awaited: RefCell<HashMap<u64, oneshot::Sender<Report>>>,
    next_number: Cell<u64>,
    gone: watch::Sender<bool>,
}

/// One secret of a holder. Dropping it tells the holder to drop the secret.
struct Held {
    link: Rc<Link>,
    offer: usize,
    sealing_key: SealingKey,
}

/// Takes the names of the offers whose secret we have, and gives the others.
pub fn lacking(accounts: &Accounts, offers: &[Offer]) -> Result<Vec<(usize, SealingKey)>> {
    let mut lacking = Vec::new();
    for (position, Offer { identity, sealing_key }) in offers.iter().enumerate() {
        let key = SealingKey::from_hex(sealing_key).filter(|_| identity.is_well_formed());
        let key = key.ok_or_else(|| {
            Error::new(ErrorCode::BadRequest, "that is not an offer of `bearerd start`")
        })?;
        if !accounts.add_name(identity, &key) {
            lacking.push((position, key));
        }
    }
    Ok(lacking)
}

impl Holders {
    fn connected(&self) -> Vec<Rc<Link>> {
        let mut links = self.0.borrow_mut();
        links.retain(|link| link.upgrade().is_some_and(|link| !*link.gone.borrow()));
        links.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.connected().iter().map(|link| link.pid).collect()
    }

    /// Waits a moment for holders that have been released to leave.
    pub async fn see_off(&self) {
        let all_gone = async {
            for link in self.connected() {
                let _ = link.gone.subscribe().wait_for(|&gone| gone).await;
            }
        };
        let _ = timeout(Duration::from_secs(1), all_gone).await;
    }

    /// Takes the `lacking` secrets of a holder. The result serves its connection until that ends.
    pub fn admit(
        &self,
        accounts: &Accounts,
        pid: u32,
        offers: &[Offer],
        lacking: Vec<(usize, SealingKey)>,
    ) -> Session {
        let (orders, queue) = mpsc::unbounded_channel();
        let (awaited, next_number, gone) = Default::default();
        let link = Rc::new(Link { pid, orders, awaited, next_number, gone });
        self.0.borrow_mut().push(Rc::downgrade(&link));
        let needed = lacking.iter().map(|&(offer, _)| offer).collect();
        for (offer, sealing_key) in lacking {
            accounts.offer(
                &offers[offer].identity,
                Rc::new(Held { link: link.clone(), offer, sealing_key }),
            );
        }
        Session { link, queue, needed }
    }
}

pub struct Session {
    link: Rc<Link>,
    queue: mpsc::UnboundedReceiver<Order>,
    needed: Vec<usize>,
}

impl Session {
    pub async fn run(mut self, stream: &mut Stream, lines: &mut Lines) -> io::Result<()> {
        let mut gone = self.link.gone.subscribe();
        tokio::select! {
            _ = gone.wait_for(|&gone| gone) => Ok(()),
            outcome = self.relay(stream, lines) => outcome,
        }
    }

    async fn relay(&mut self, stream: &mut Stream, lines: &mut Lines) -> io::Result<()> {
        stream
            .write_all(&encode_reply(&Needed { needed: std::mem::take(&mut self.needed) }))
            .await?;
        loop {
            while let Some(line) = lines.next_line() {
                let report = line.ok().and_then(|line| serde_json::from_slice::<Report>(line).ok());
                let report = report.ok_or(io::ErrorKind::InvalidData)?;
                if let Some(waiter) = self.link.awaited.borrow_mut().remove(&report.number) {
                    let _ = waiter.send(report);
                }
            }
            tokio::select! {
                Some(order) = self.queue.recv() => stream.write_all(&encode_reply(&order)).await?,
                count = stream.read(lines.space()) => match count? {
                    0 => return Ok(()),
                    count => lines.filled(count),
                },
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        info!(pid = self.link.pid, "a key holder has left");
        self.link.gone.send_replace(true);
        self.link.awaited.borrow_mut().clear();
    }
}

impl Held {
    fn send(&self, action: Action) -> Option<u64> {
        let number = self.link.next_number.replace(self.link.next_number.get() + 1);
        self.link.orders.send(Order { number, offer: self.offer, action }).ok().map(|()| number)
    }

    async fn ask(&self, action: Action, limit: Duration) -> Result<Option<Grant>> {
        let (waiter, report) = oneshot::channel();
        self.link.awaited.borrow_mut().insert(self.send(action).ok_or_else(holder_gone)?, waiter);
        let Ok(report) = timeout(limit, report).await else {
            warn!(pid = self.link.pid, "dropping a key holder that does not answer");
            self.link.gone.send_replace(true);
            return Err(holder_gone());
        };
        let Report { grant, error, .. } = report.map_err(|_| holder_gone())?;
        error.map_or(Ok(grant), Err)
    }

    /// The ping finds a frozen holder in seconds, and before it has an order to act on.
    async fn call(&self, action: Action) -> Result<Option<Grant>> {
        self.ask(Action::Ping, PING_LIMIT)
            .await
            .map_err(|error| error.delivery(Delivery::NotSent))?;
        self.ask(action, CALL_LIMIT).await
    }
}

impl KeySource for Held {
    fn sealing_key(&self) -> &SealingKey {
        &self.sealing_key
    }

    fn is_gone(&self) -> bool {
        *self.link.gone.borrow()
    }

    fn issue(&self) -> Pending<'_, Grant> {
        let no_token =
            || Error::new(ErrorCode::IssuerUnavailable, "the key holder sent no token; try again");
        Box::pin(async move { self.call(Action::Issue).await?.ok_or_else(no_token) })
    }

    fn revoke<'a>(&'a self, token: &'a str) -> Pending<'a, ()> {
        Box::pin(async { self.call(Action::Revoke { token: token.into() }).await.map(drop) })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.send(Action::Release);
    }
}

fn holder_gone() -> Error {
    Error::new(
        ErrorCode::UnknownAccount,
        "the process that held this account's keys is gone; run `bearerd start` with them",
    )
    .delivery(Delivery::Unanswered)
}
