//! Following a credential's token. A watcher counts as use: the token is renewed, or replaced, for it.

use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Result, Token};
use tokio::time::timeout;

use super::task::Credential;
use crate::errors::stopping;

pub struct Watcher {
    credential: Rc<Credential>,
    last_sent: Option<String>,
    /// What the last failure said to wait.
    pause: Option<Duration>,
}

impl Watcher {
    pub fn new(credential: Rc<Credential>) -> Self {
        Self { credential, last_sent: None, pause: None }
    }

    /// The current token, and after that each new one.
    pub async fn next(&mut self) -> Result<Rc<Token>> {
        loop {
            if let Some(pause) = self.pause.take() {
                // A login, or another secret, can bring a token before the wait is over.
                let _ = timeout(pause, self.credential.until_other_than(None)).await;
            }
            if let Some(last_sent) = &self.last_sent {
                self.credential.until_other_than(Some(last_sent)).await;
            }
            if self.credential.is_closed() {
                return Err(stopping());
            }
            let token = self.credential.token(None).await.inspect_err(|error| {
                self.pause = Some(Duration::from_secs(error.retry_after.unwrap_or(0).max(1)));
            })?;
            if self.last_sent.as_ref() != Some(&token.access_token) {
                self.last_sent = Some(token.access_token.clone());
                return Ok(token);
            }
        }
    }
}
