//! What the gateway does about a daemon that has gone.

use std::rc::Rc;

use bearerd_proto::Result;
use tokio::sync::Mutex;

use crate::clock::{self, Countdown, Millis, SECOND};
use crate::lifecycle::Starter;

/// A start that has not helped is not repeated sooner.
const START_INTERVAL: Millis = SECOND;

/// One start at a time, whose outcome all who waited for it share.
pub struct Revival {
    starter: Starter,
    last: Mutex<Option<(Countdown, Result<()>)>>,
}

impl Revival {
    pub fn new(starter: Starter) -> Rc<Self> {
        Rc::new(Self { starter, last: Mutex::default() })
    }

    pub async fn run(self: Rc<Self>) -> Result<()> {
        let asked = clock::now();
        let mut last = self.last.lock().await;
        if let Some((pause, outcome)) = &*last {
            let ended_since = pause.left(asked) > pause.length();
            if ended_since {
                return outcome.clone();
            }
            tokio::time::sleep(clock::duration(pause.left(clock::now()))).await;
        }
        let outcome = self.starter.start().await;
        *last = Some((Countdown::new(clock::now(), START_INTERVAL), outcome.clone()));
        outcome
    }
}
