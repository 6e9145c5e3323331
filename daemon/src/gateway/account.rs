//! What the gateway keeps for one account, whichever listener its requests come through.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use bearerd_proto::{Error, Identity, Paths, Result};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use tokio::sync::Semaphore;

use super::admission::{AdmittedTokens, shows_keys};
use super::censor::Censor;
use super::daemon_link::DaemonLink;
use super::inbound::Descriptors;
use super::stand_in::StandIns;
use super::upstream::Upstream;
use crate::config::{Config, Limits};
use crate::issuer::lane::{self, MANY_LANES};
use crate::issuer::{Api, EnvironmentAccount, ImitatedReply, KeyPair, Lane};
use crate::lifecycle::Starter;

/// An account of the wrapped program: its keys, its way to the daemon and its way to the broker.
pub struct Account {
    pub stand_ins: StandIns,
    pub(super) identity: Identity,
    pub(super) key_pair: Rc<KeyPair>,
    pub(super) api: &'static dyn Api,
    /// What `config.toml` sets for its issuer.
    pub(super) limits: Option<Limits>,
    /// Some issuers refuse a token by a code in the body, whatever the status.
    pub(super) refuses_in_successes: bool,
    /// The headers that each call carries beside the token.
    pub(super) signature: HeaderMap,
    /// Set if the origin is sent the secret, since only then can a reply repeat it.
    pub(super) censor: Option<Rc<Censor>>,
    pub(super) daemon: Rc<DaemonLink>,
    pub(super) admitted: AdmittedTokens,
    pub(super) upstream: Rc<Upstream>,
    /// By the lane's name.
    lane_queues: RefCell<HashMap<String, Arc<Semaphore>>>,
    say: fn(&str),
    last_warning: RefCell<String>,
}

impl Account {
    /// `say` writes a line for the user.
    pub fn new(
        paths: &Paths,
        config: Rc<Config>,
        keys: &EnvironmentAccount,
        starter: Starter,
        descriptors: Rc<Descriptors>,
        say: fn(&str),
    ) -> Result<Self> {
        let key_pair = keys.key_pair.clone().ok_or_else(|| {
            let (key, secret) = (&keys.variables.key, &keys.variables.secret);
            let cause = format!("{key} is set, but {secret} is not");
            Error::setup(cause).remedy("set both, or neither").variable(secret)
        })?;
        let api = crate::issuer::api_of(key_pair.issuer.name());
        let signature = signature(api, &key_pair)?;
        let sends_secret = !signature.is_empty() || api.approval_request(&key_pair).is_some();
        let refusal = api.imitated(ImitatedReply::DeadToken).1.to_string();
        let daemon = DaemonLink::new(paths, &keys.identity.id, starter)?;
        Ok(Self {
            identity: keys.identity.clone(),
            stand_ins: StandIns::derive(&keys.identity.id, &key_pair),
            censor: Censor::of(&key_pair.secret).filter(|_| sends_secret).map(Rc::new),
            admitted: AdmittedTokens::new(daemon.clone()),
            upstream: Upstream::new(&key_pair.origin, descriptors)?,
            lane_queues: RefCell::default(),
            limits: config.limits(&keys.identity.issuer)?.cloned(),
            refuses_in_successes: api.rejection(200, refusal.as_bytes()).is_some(),
            last_warning: RefCell::default(),
            daemon,
            key_pair,
            api,
            signature,
            say,
        })
    }

    /// Whether the request shows both stand-ins, or both real keys, which a program may have read
    /// from a file of its own.
    pub(super) fn owns_keys_in(&self, head: &Parts, body: &[u8]) -> bool {
        shows_keys(head, body, &[self.stand_ins.pair(), self.key_pair.pair()])
    }

    /// Has a permit for each turn that `lane` can be granted at once, if it has a limit. Further
    /// calls wait for a permit, which unlike asking the daemon takes no file descriptor. Orders do
    /// not: the daemon tells each at once whether it gets a turn.
    pub(super) fn queue_of(&self, lane: &Lane) -> Option<Arc<Semaphore>> {
        let permits = lane::burst(lane).filter(|_| !lane.is_order)?.min(Semaphore::MAX_PERMITS);
        let mut queues = self.lane_queues.borrow_mut();
        if queues.len() >= MANY_LANES {
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        let new = || Arc::new(Semaphore::new(permits));
        Some(queues.entry(lane.name.clone()).or_insert_with(new).clone())
    }

    /// Tells the user, unless it would repeat the last warning: a program that retries in a loop
    /// must not fill the host's log.
    pub(super) fn warn(&self, message: &str) {
        if self.last_warning.replace(message.into()) != message {
            (self.say)(&format!("{}: {message}", self.identity.name));
        }
    }
}

fn signature(api: &dyn Api, key_pair: &KeyPair) -> Result<HeaderMap> {
    let header = |(name, text)| {
        let mut value = HeaderValue::from_str(text).map_err(|_| {
            let variable = &key_pair.variables.secret;
            Error::setup(format!("{variable} cannot go into a header")).remedy("check it")
        })?;
        value.set_sensitive(true);
        Ok((HeaderName::from_static(name), value))
    };
    let values: [&str; 2] = key_pair.pair().into();
    api.key_headers().into_iter().flatten().zip(values).map(header).collect()
}
