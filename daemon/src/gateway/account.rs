//! What the gateway keeps for one account, whichever listener its requests come through.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use bearerd_proto::{CallKind, Error, Identity, Result, Token};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::Semaphore;

use super::admitted_tokens::AdmittedTokens;
use super::censor::{self, Censor};
use super::context::{Context, Progress};
use super::daemon_link::DaemonLink;
use super::keys::BroughtKeys;
use super::records::Record;
use super::stand_in::StandIns;
use super::upstream::Upstream;
use crate::config::Limits;
use crate::issuer::lane::{self, MANY_LANES};
use crate::issuer::{self, Api, ImitatedReply, KeyPair, Lane};
use crate::secret::{self, SealingKey};

/// A reply may be to a call with the last token but one.
const CENSORED_TOKENS: usize = 2;

/// How a run comes to have an account.
pub enum Access {
    /// Its keys are in the environment.
    Keys(Rc<KeyPair>),
    /// Only the daemon has its keys, and the user has named it for the program.
    Named,
    /// Only the daemon has its keys. It is for a program that has them in a place of its own.
    Found,
}

/// An account of the wrapped program: its keys, its way to the daemon and its way to the broker.
pub struct Account {
    pub identity: Identity,
    /// `None` if the program needs the real keys.
    pub stand_ins: Option<StandIns>,
    stand_in_token: String,
    pub key_pair: Option<Rc<KeyPair>>,
    /// Whether the user has given it to the program, by its keys or by its name.
    pub(super) is_given: bool,
    pub(super) has_brought_keys: Cell<bool>,
    /// The one-way keys of those keys that the program brought and the daemon confirmed.
    pub(super) confirmed: RefCell<Vec<SealingKey>>,
    pub(super) api: &'static dyn Api,
    /// What `config.toml` sets for its issuer.
    pub(super) limits: Option<Limits>,
    /// The calls that `config.toml` says are reads.
    pub(super) added_reads: Vec<String>,
    /// Some issuers refuse a token by a code in the body, whatever the status.
    pub(super) refuses_in_successes: bool,
    /// The headers that each call carries beside the token.
    pub(super) signature: HeaderMap,
    censor: RefCell<Option<Rc<Censor>>>,
    /// The ends of the real tokens that a read-only run has sent, newest first.
    sent_tokens: RefCell<Vec<String>>,
    /// The token that was last sent, and its header.
    bearer: RefCell<Option<(String, HeaderValue)>>,
    pub(super) daemon: Rc<DaemonLink>,
    pub(super) admitted: AdmittedTokens,
    pub(super) upstream: Rc<Upstream>,
    /// By the lane's name.
    lane_queues: RefCell<HashMap<String, Arc<Semaphore>>>,
    context: Rc<Context>,
}

impl Account {
    pub(super) fn new(context: Rc<Context>, identity: Identity, access: Access) -> Result<Self> {
        let (api, is_given) = (issuer::api_of(&identity.issuer), !matches!(access, Access::Found));
        let sends_secret = api.key_headers().is_some();
        let (stand_ins, key_pair) = match access {
            Access::Keys(keys) => (Some(StandIns::derive(&identity.id, &keys)), Some(keys)),
            Access::Named if !sends_secret => (Some(StandIns::invent(&identity.id)), None),
            Access::Named | Access::Found => (None, None),
        };
        let stand_in_token = stand_ins
            .as_ref()
            .map_or_else(|| StandIns::invent(&identity.id).token, |it| it.token.clone());
        let censor = Censor::of(sent_secret(api, key_pair.as_deref()));
        let refusal = api.imitated(ImitatedReply::DeadToken).1.to_string();
        let daemon = DaemonLink::new(&context, &identity.id)?;
        // A mistake in them matters only where they decide what is sent.
        let added_reads = match context.config.reads(&identity.issuer) {
            Err(mistake) if context.is_read_only => return Err(mistake),
            reads => reads.unwrap_or_default().to_vec(),
        };
        Ok(Self {
            is_given,
            added_reads,
            has_brought_keys: Cell::default(),
            confirmed: RefCell::default(),
            limits: context.config.limits(&identity.issuer)?.cloned(),
            refuses_in_successes: api.rejection(200, refusal.as_bytes()).is_some(),
            signature: key_pair.as_ref().map_or(Ok(HeaderMap::new()), |it| signature(api, it))?,
            censor: RefCell::new(censor.map(Rc::new)),
            sent_tokens: RefCell::default(),
            bearer: RefCell::default(),
            admitted: AdmittedTokens::new(daemon.clone()),
            upstream: Upstream::new(&identity.origin, context.descriptors.clone())?,
            lane_queues: RefCell::default(),
            identity,
            stand_ins,
            stand_in_token,
            key_pair,
            api,
            daemon,
            context,
        })
    }

    /// The current token, or in a read-only run the stand-in with that token's end.
    pub(super) async fn token_for_program(&self) -> Result<Token> {
        if !self.context.is_read_only {
            return self.admitted.hand_out().await;
        }
        Ok(Token { access_token: self.stand_in_token.clone(), ..self.daemon.token(None).await? })
    }

    /// For what we send the origin and the program lacks, since only that can a reply give away.
    pub(super) fn censor(&self) -> Option<Rc<Censor>> {
        self.censor.borrow().clone()
    }

    pub(super) fn may_censor(&self) -> bool {
        self.context.is_read_only || self.censor.borrow().is_some()
    }

    /// The `Authorization` of a call that is about to be sent with `token`.
    pub(super) fn authorization(&self, token: &str) -> Result<HeaderValue> {
        self.note_sending(token);
        let mut last = self.bearer.borrow_mut();
        if let Some((_, header)) = last.as_ref().filter(|(sent, _)| sent == token) {
            return Ok(header.clone());
        }
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            let cause = "the daemon's token cannot go into a header";
            Error::setup(cause).remedy("run `bearerd restart`")
        })?;
        header.set_sensitive(true);
        *last = Some((token.into(), header.clone()));
        Ok(header)
    }

    /// To be called before `token` is sent.
    pub(super) fn note_sending(&self, token: &str) {
        let end = censor::end_of_token(token);
        let mut sent = self.sent_tokens.borrow_mut();
        if self.context.is_read_only && !sent.iter().any(|it| it == end) {
            sent.truncate(CENSORED_TOKENS - 1);
            sent.insert(0, end.into());
            let secret = sent_secret(self.api, self.key_pair.as_deref());
            let censor = Censor::of(sent.iter().map(String::as_str).chain(secret));
            self.censor.replace(censor.map(Rc::new));
        }
    }

    pub(super) fn is_stand_in_token(&self, token: &str) -> bool {
        secret::is_same(token.as_bytes(), self.stand_in_token.as_bytes())
    }

    /// Whether they are its stand-ins, or its real keys, which a program may have read from a file.
    pub(super) fn owns(&self, keys: &BroughtKeys) -> bool {
        let confirmed = self.confirmed.borrow();
        self.stand_ins.as_ref().is_some_and(|it| keys.include(it.pair()))
            || self.key_pair.as_ref().is_some_and(|it| keys.include(it.pair()))
            || (!confirmed.is_empty()
                && keys.one_way_key().is_some_and(|it| confirmed.contains(&it)))
    }

    /// Whether `text` holds one of its stand-ins, which no broker is sent.
    pub(super) fn has_stand_in_in(&self, text: &[u8]) -> bool {
        self.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.show_in(text))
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

    pub(super) fn begin_record(&self, call: &str, kind: CallKind) -> Rc<Record> {
        self.context.records.begin(&self.identity, call, kind)
    }

    pub(super) fn warn(&self, message: &str) {
        self.context.note(Progress::Seen);
        self.context.warn(&self.identity.name, message);
    }
}

fn sent_secret<'a>(api: &dyn Api, key_pair: Option<&'a KeyPair>) -> Option<&'a str> {
    api.key_headers().and(key_pair).map(|keys| keys.secret.expose())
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
