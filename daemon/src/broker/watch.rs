//! Following one slot's token. A watcher counts as use: the token is renewed, or replaced, for it.

use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Result, Token, decode_reply};

use super::keyring::Pending;
use super::slot::{Reply, Slot, Supplier};
use crate::errors::stopping;

/// Gives the current token, and after that each new one.
pub trait Watch {
    fn next(&mut self) -> Pending<'_, Reply>;
}

pub struct Watcher<S> {
    slot: Rc<Slot<S>>,
    told: Option<String>,
    pause: Duration,
}

impl<S: Supplier> Watcher<S> {
    pub fn of(slot: Rc<Slot<S>>) -> Box<dyn Watch> {
        Box::new(Self { slot, told: None, pause: Duration::ZERO })
    }

    async fn until_usable(&self) {
        while !self.slot.is_usable() && !self.slot.is_closed() {
            self.slot.news().await;
        }
    }

    async fn next_token(&mut self) -> Result<Reply> {
        loop {
            let pause = std::mem::take(&mut self.pause);
            if !pause.is_zero() {
                // A login, or another secret, can bring a token before the wait is over.
                let _ = tokio::time::timeout(pause, self.until_usable()).await;
            }
            if let Some(told) = &self.told {
                self.slot.until_other_than(told).await;
            }
            if self.slot.is_closed() {
                return Err(stopping());
            }
            let reply = self.slot.token(None).await.inspect_err(|error| {
                self.pause = Duration::from_secs(error.retry_after.unwrap_or(0).max(1));
            })?;
            let token = decode_reply::<Token>(&reply)?.access_token;
            if self.told.as_ref() != Some(&token) {
                self.told = Some(token);
                return Ok(reply);
            }
        }
    }
}

impl<S: Supplier> Watch for Watcher<S> {
    fn next(&mut self) -> Pending<'_, Reply> {
        Box::pin(self.next_token())
    }
}
