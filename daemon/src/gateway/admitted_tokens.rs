//! The tokens that admit a request to one account.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_proto::{Recognition, Result, Token};

use super::daemon_link::DaemonLink;
use crate::clock::{self, SECOND};

pub const LONGEST_TOKEN: usize = 16 << 10;

/// The tokens that the daemon has recognized as the account's, so that it is asked once for each.
pub struct AdmittedTokens {
    daemon: Rc<DaemonLink>,
    by_token: RefCell<HashMap<String, Recognition>>,
}

impl AdmittedTokens {
    pub fn new(daemon: Rc<DaemonLink>) -> Self {
        Self { daemon, by_token: RefCell::default() }
    }

    /// The current token, which is admitted for the rest of this run, or until a revocation.
    pub async fn hand_out(&self) -> Result<Token> {
        // A daemon that lost its cache between the two requests does not know the first token.
        for _ in 0..2 {
            let token = self.daemon.token(None).await?;
            if let Some(known) = self.ask_daemon(&token.access_token).await? {
                let lasting = Recognition { until: Some(i64::MAX), ..known };
                self.by_token.borrow_mut().insert(token.access_token.clone(), lasting);
                return Ok(token);
            }
        }
        self.daemon.token(None).await
    }

    /// What the daemon said of `token` earlier, if that still admits it.
    pub fn known(&self, token: &str) -> Option<Recognition> {
        let now = Some(clock::now().wall / SECOND);
        self.by_token.borrow().get(token).filter(|known| known.until > now).cloned()
    }

    /// `None` if `token` is not admitted.
    pub async fn ask_daemon(&self, token: &str) -> Result<Option<Recognition>> {
        if token.len() > LONGEST_TOKEN {
            return Ok(None);
        }
        let known = Some(self.daemon.recognize(token).await?).filter(|known| known.until.is_some());
        if let Some(known) = &known {
            self.by_token.borrow_mut().entry(token.into()).or_insert_with(|| known.clone());
        }
        Ok(known)
    }

    /// Stops admitting the tokens from before the revocation that ended `epoch`.
    pub fn end_epoch(&self, epoch: Option<&str>) {
        self.by_token.borrow_mut().retain(|_, known| known.epoch.as_deref() != epoch);
    }
}
