//! Following an account's token, through restarts of the daemon.

use std::time::Duration;

use bearerd_proto::{ErrorCode, Request, Result, Token};

use crate::connection::{Connection, Driver};
use crate::exchange::Exchange;

/// Keeps a daemon that is stopping, or crashing, from being asked in a tight loop.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Following<'a, D> {
    exchange: &'a Exchange<D>,
    account: String,
    connection: Option<Connection<D>>,
    told: Option<String>,
    pause: Duration,
}

impl<'a, D: Driver> Following<'a, D> {
    pub fn new(exchange: &'a Exchange<D>, account: &str) -> Self {
        Self {
            exchange,
            account: account.into(),
            connection: None,
            told: None,
            pause: Duration::ZERO,
        }
    }

    pub async fn next(&mut self) -> Result<Token> {
        loop {
            let token = match &mut self.connection {
                Some(connection) => match connection.receive(Request::FOR_EVER).await {
                    Ok(token) => token,
                    // An ordinary fetch gives the same failure, or cures it by starting the daemon.
                    Err(_) => {
                        (self.connection, self.pause) = (None, PAUSE);
                        continue;
                    }
                },
                None => self.begin().await?,
            };
            if self.told.as_ref() != Some(&token.access_token) {
                self.told = Some(token.access_token.clone());
                return Ok(token);
            }
        }
    }

    async fn begin(&mut self) -> Result<Token> {
        if !self.pause.is_zero() {
            D::sleep(self.pause).await;
        }
        let token = self.exchange.token(&self.account, None).await.inspect_err(|error| {
            self.pause = Duration::from_secs(error.retry_after.unwrap_or(0).max(1));
        })?;
        self.pause = PAUSE;
        match self.exchange.open(&Request::Watch { account: Some(token.id.clone()) }).await {
            Err(error) if !matches!(error.code, ErrorCode::Busy | ErrorCode::NoDaemon) => {
                return Err(error);
            }
            opened => self.connection = opened.ok(),
        }
        Ok(token)
    }
}
