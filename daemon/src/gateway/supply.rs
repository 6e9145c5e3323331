//! The gateway's side of the daemon: tokens, turns, and which tokens are let in.
//!
//! Without a daemon it has one started, and meanwhile goes on with the last token at a
//! pace of its own.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{Error, ErrorCode, PaceRequest, Paths, Recognition, Request, Result, Token};
use serde::de::DeserializeOwned;

use super::recovery::{Probe, Revival};
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::control::Starter;
use crate::issuer::{Keys, Lane};
use crate::pace::{self, Pacer};

/// For this long a new daemon's turns may come too close to those of ours that it does not know.
const OVERLAP: Millis = 2 * SECOND;
const LONGEST_TOKEN: usize = 16 << 10;

pub struct Supply {
    account: String,
    client: AsyncClient,
    revival: Rc<Revival>,
    probe: Rc<Probe>,
    /// The tokens that are let in, and until when. One handed out here has no end.
    admitted: RefCell<HashMap<String, Millis>>,
    last: RefCell<Option<(Token, Countdown)>>,
    /// Knows this process's turns, whoever granted them.
    pacer: Pacer,
    overlap: Cell<Option<Countdown>>,
    /// The client's count of dropped connections, as of the last turn.
    drops: Cell<u64>,
}

impl Supply {
    pub fn new(paths: &Paths, keys: &Keys, starter: Starter, say: fn(&str)) -> Result<Self> {
        Ok(Self {
            account: keys.identity.id.clone(),
            client: AsyncClient::with(paths, Launcher::default())?,
            revival: Revival::new(starter, say),
            probe: Probe::new(AsyncClient::with(paths, Launcher::default())?, say),
            admitted: RefCell::default(),
            last: RefCell::default(),
            pacer: Pacer::default(),
            overlap: Cell::default(),
            drops: Cell::default(),
        })
    }

    /// The current token, which is let in for the rest of this run.
    pub async fn hand_out(&self) -> Result<Token> {
        let request = Request::Token { account: Some(self.account.clone()), refused: None };
        let token = match self.client.call(&request).await {
            Ok(token) => self.remember(token),
            Err(error) => match self.stopgap(&error) {
                Some(token) => token,
                None => self.remember(self.ask_again(error, &request).await?),
            },
        };
        self.admitted.borrow_mut().insert(token.access_token.clone(), Millis::MAX);
        Ok(token)
    }

    pub async fn admits(&self, token: &str) -> Result<bool> {
        let until = self.admitted.borrow().get(token).copied();
        if until.is_some_and(|until| until > clock::now().wall) {
            return Ok(true);
        }
        if token.len() > LONGEST_TOKEN {
            return Ok(false);
        }
        let request = Request::Recognize { account: self.account.clone(), token: token.into() };
        let Recognition { until } = Box::pin(self.ask(&request)).await?;
        let known = until.map(|until| (token.into(), until.saturating_mul(SECOND)));
        self.admitted.borrow_mut().extend(known);
        Ok(until.is_some())
    }

    /// Waits for the call's turn, and gives the token to make it with.
    pub async fn turn(&self, call: &str, lane: &Lane) -> Result<Token> {
        // The call has a countdown of its own.
        let request = Request::Pace(PaceRequest {
            account: self.account.clone(),
            call: call.into(),
            ..PaceRequest::default()
        });
        let token = match self.client.call(&request).await {
            Ok(token) => token,
            Err(error) => match self.stopgap(&error) {
                Some(token) => return self.own_turn(lane).await.map(|()| token),
                None => Box::pin(self.ask_again(error, &request)).await?,
            },
        };
        if self.drops.replace(self.client.drops()) != self.client.drops() {
            self.begin_overlap();
        }
        if self.overlap.get().is_some_and(|overlap| overlap.left(clock::now()) > 0) {
            // After a wait here, the call is later than the daemon believes.
            if Box::pin(self.pacer.turn(lane, pace::patience(lane))).await? {
                self.begin_overlap();
            }
        } else {
            self.pacer.note(lane);
        }
        Ok(self.remember(token))
    }

    async fn own_turn(&self, lane: &Lane) -> Result<()> {
        Box::pin(self.pacer.turn(lane, pace::patience(lane))).await?;
        self.begin_overlap();
        Ok(())
    }

    fn begin_overlap(&self) {
        self.overlap.set(Some(Countdown::new(clock::now(), OVERLAP)));
    }

    /// Reports that the broker refused `token`, and returns once there is another.
    pub async fn replace(&self, token: &Token) -> Result<()> {
        self.last.borrow_mut().take_if(|(last, _)| last.access_token == token.access_token);
        let (account, refused) = (Some(self.account.clone()), Some(token.access_token.clone()));
        self.remember(self.ask(&Request::Token { account, refused }).await?);
        Ok(())
    }

    /// Finds out, unawaited, whether it is the daemon that makes calls late.
    pub fn probe(&self) {
        tokio::task::spawn_local(self.probe.clone().run());
    }

    fn remember(&self, token: Token) -> Token {
        let mut last = self.last.borrow_mut();
        if last.as_ref().is_none_or(|(last, _)| *last != token) {
            let now = clock::now();
            *last =
                Some((token.clone(), Countdown::new(now, token.expires_at * SECOND - now.wall)));
        }
        token
    }

    /// The last token, if `error` says that the daemon is away. It is then brought back unawaited.
    fn stopgap(&self, error: &Error) -> Option<Token> {
        let is_away = matches!(error.code, ErrorCode::NoDaemon | ErrorCode::UnknownAccount);
        let last = self.last.borrow().clone();
        let (token, _) = last.filter(|(_, life)| is_away && life.left(clock::now()) > 0)?;
        if !self.revival.is_under_way() {
            tokio::task::spawn_local(self.revival.clone().run());
        }
        Some(token)
    }

    async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        match self.client.call(request).await {
            Err(error) => self.ask_again(error, request).await,
            answer => answer,
        }
    }

    async fn ask_again<T: DeserializeOwned>(&self, error: Error, request: &Request) -> Result<T> {
        if !error.start_may_help() {
            return Err(error);
        }
        tokio::task::spawn_local(self.revival.clone().run()).await.map_err(|_| error)??;
        self.client.call(request).await
    }
}
