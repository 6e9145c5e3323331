//! Tokens for a header helper. A host runs its helper again after a 401, but does not tell it so.

use std::cell::RefCell;
use std::time::Duration;

use bearerd_proto::{Result, key_hash};
use tokio::time::timeout;

use super::grant::Login;
use crate::broker::slot::{Reply, Slot};
use crate::clock::{self, Countdown, Millis, SECOND};

const INTERVAL: Millis = 5 * SECOND;
/// Hosts give a header helper ten seconds, and a refresh may follow.
const LIMIT: Duration = Duration::from_secs(3);

/// The hash of the token that a helper last got, and when it may next be checked.
#[derive(Default)]
pub struct Recheck(RefCell<Option<(String, Countdown)>>);

impl Recheck {
    /// A token that is asked for again is first tried on the server.
    pub async fn token(&self, slot: &Slot<Login>) -> Result<Reply> {
        let token = slot.token_text(None).await?;
        if self.is_due(&token) {
            let server = slot.supplier.server();
            if let Ok(Ok(Some(_))) = timeout(LIMIT, server.probe(Some(&token))).await {
                self.is_due(&slot.token_text(Some(&token)).await?);
            }
        }
        slot.token(None).await
    }

    /// Notes that a helper gets `token`. Returns whether it had it before, and was not
    /// checked just now.
    fn is_due(&self, token: &str) -> bool {
        let (now, hash, mut given) = (clock::now(), key_hash(token), self.0.borrow_mut());
        let wait =
            given.as_ref().filter(|(known, _)| *known == hash).map(|(_, wait)| wait.left(now));
        if wait.is_none_or(|wait| wait <= 0) {
            *given = Some((hash, Countdown::new(now, if wait.is_some() { INTERVAL } else { 0 })));
        }
        wait.is_some_and(|wait| wait <= 0)
    }
}
