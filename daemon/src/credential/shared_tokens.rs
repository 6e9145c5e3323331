//! One token for the accounts that get theirs with the same key at the same origin, as a real and
//! a paper account can. If each issued for itself, they could kill each other's tokens in turn.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::{Rc, Weak};

use bearerd_proto::{Expiry, Identity, IssuedToken, Outcome, Result};
use tokio::sync::Mutex;

use super::lease::{Lease, RENEWAL_LEAD, RoundTrip, Skew};
use crate::clock::{self, MINUTE, SECOND};
use crate::issuer::token_origin_of;
use crate::secret::SealingKey;

/// By the issuer's name, the origin that issues, and the key's hash.
#[derive(Default)]
pub struct SharedTokens(RefCell<HashMap<[String; 3], Weak<SharedToken>>>);

#[derive(Default)]
pub struct SharedToken(Mutex<Option<Latest>>);

struct Latest {
    lease: Lease,
    /// Only an account with the same secret is given the token.
    secret: SealingKey,
    /// The ids of the accounts that have had it. One that asks again needs a new token.
    taken_by: BTreeSet<String>,
}

impl SharedTokens {
    pub fn of(&self, identity: &Identity) -> Rc<SharedToken> {
        let Some(origin) = token_origin_of(&identity.issuer, &identity.origin) else {
            return Rc::default();
        };
        let mut all = self.0.borrow_mut();
        all.retain(|_, shared| shared.strong_count() > 0);
        let entry = all.entry([identity.issuer.clone(), origin, identity.key_hash.clone()]);
        let known = entry.or_default();
        let shared = known.upgrade().unwrap_or_default();
        *known = Rc::downgrade(&shared);
        shared
    }
}

impl SharedToken {
    /// Takes in a token from the cache, unless a later one is known or on its way.
    pub fn restore(&self, identity: &Identity, secret: &SealingKey, lease: &Lease) {
        if let Ok(mut latest) = self.0.try_lock()
            && latest.as_ref().is_none_or(|it| it.lease.life.ends_at() < lease.life.ends_at())
        {
            *latest = Some(Latest::new(identity, secret, lease.clone()));
        }
    }

    /// The token that another account got, if it is of use to this one, or else that of `issue`.
    pub async fn take_or(
        &self,
        identity: &Identity,
        secret: &SealingKey,
        refused: Option<&str>,
        issue: impl AsyncFnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let mut latest = self.0.lock().await;
        let sent = clock::now();
        if let Some(Latest { lease, secret: proven, taken_by }) = &mut *latest
            && proven == secret
            && lease.usable(sent)
            && lease.life.left(sent) > RENEWAL_LEAD + MINUTE
            && refused != Some(&lease.token)
            && taken_by.insert(identity.id.clone())
        {
            let expiry = Expiry::In(lease.life.left(sent) / SECOND);
            let issued = Some(IssuedToken { token: lease.token.clone(), expiry, date: None });
            return Ok(Outcome { issued, ..Outcome::default() });
        }
        // Even a request that fails may kill it. One with another secret is most likely refused.
        latest.take_if(|latest| latest.secret == *secret);
        let outcome = issue().await?;
        if let Some(issued) = &outcome.issued {
            let trip = RoundTrip { sent, received: clock::now() };
            let lease = Lease::new(issued, trip, identity.rules, Skew::default(), None);
            *latest = Some(Latest::new(identity, secret, lease));
        }
        Ok(outcome)
    }
}

impl Latest {
    fn new(identity: &Identity, secret: &SealingKey, lease: Lease) -> Self {
        Self { lease, secret: secret.clone(), taken_by: [identity.id.clone()].into() }
    }
}
