//! What the gateway does about a daemon that has gone, or hangs.

use std::rc::Rc;

use bearerd_client::AsyncClient;
use bearerd_proto::{ErrorCode, Result};
use tokio::sync::Mutex;

use crate::clock::{self, Countdown, Millis, SECOND};
use crate::control::Starter;

/// A start that has not helped is not repeated sooner.
const START_INTERVAL: Millis = SECOND;

/// One start at a time, whose outcome all who waited for it share.
pub struct Revival {
    starter: Starter,
    say: fn(&str),
    last: Mutex<Option<(Countdown, Result<()>)>>,
}

impl Revival {
    pub fn new(starter: Starter, say: fn(&str)) -> Rc<Self> {
        Rc::new(Self { starter, say, last: Mutex::default() })
    }

    pub fn is_under_way(&self) -> bool {
        self.last.try_lock().is_err()
    }

    pub async fn run(self: Rc<Self>) -> Result<()> {
        let asked = clock::now();
        let mut last = self.last.lock().await;
        if let Some((pause, outcome)) = &*last {
            let ended_since = pause.left(asked) >= pause.length();
            if ended_since {
                return outcome.clone();
            }
            tokio::time::sleep(clock::duration(pause.left(clock::now()))).await;
        }
        let outcome = self.starter.start().await;
        // While calls go on with the last token, nobody else would tell of it.
        let is_news = last.as_ref().is_none_or(|(_, before)| *before != outcome);
        if let (true, Err(error)) = (is_news, &outcome) {
            (self.say)(&error.message);
        }
        *last = Some((Countdown::new(clock::now(), START_INTERVAL), outcome.clone()));
        outcome
    }
}

/// A hung daemon looks to the server like a budget that is used up, so the user is told which it is.
pub struct Probe {
    client: AsyncClient,
    say: fn(&str),
    was_hung: Mutex<bool>,
}

impl Probe {
    pub fn new(client: AsyncClient, say: fn(&str)) -> Rc<Self> {
        Rc::new(Self { client, say, was_hung: Mutex::default() })
    }

    pub async fn run(self: Rc<Self>) {
        let Ok(mut was_hung) = self.was_hung.try_lock() else { return };
        let hang =
            self.client.status().await.err().filter(|error| error.code == ErrorCode::NoAnswer);
        if let (false, Some(error)) = (std::mem::replace(&mut *was_hung, hang.is_some()), hang) {
            (self.say)(&error.message);
        }
    }
}
