//! One login as its slot's supplier: its document, and how that is loaded and saved.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Expiry, Grant, Result, Rules, account_id, key_hash};

use super::refresh::{ENDED, MOVED};
use crate::broker::cool_down::CoolDown;
use crate::broker::lease::{Lease, Trip};
use crate::broker::policy::Policy;
use crate::broker::slot::{Guard, Slot, Supplier};
use crate::clock::{self, Moment};
use crate::http;
use crate::oauth::{Document, Metadata, Record, Server};
use crate::store::{DocumentStore, Row, TokenCache};

pub struct Login {
    id: String,
    shown: String,
    server: RefCell<Rc<Server>>,
    pub document: RefCell<Document>,
    store: DocumentStore,
    /// What the store holds, so that a keychain is written only when something has changed.
    stored: RefCell<Option<String>>,
    pub(super) metadata: RefCell<Option<Metadata>>,
    /// Of a fixed client's secret.
    pub(super) refusal: RefCell<Option<CoolDown>>,
    cache: Rc<TokenCache>,
    guard: Guard,
}

impl Login {
    pub async fn open(
        server: Server,
        store: DocumentStore,
        cache: Rc<TokenCache>,
        guard: Guard,
    ) -> Result<Rc<Slot<Self>>> {
        let address = &server.address;
        let document = match store.load().await? {
            Some(text) => Document::parse(&text, address)?,
            None => Document::empty(address),
        };
        let login = Self {
            id: address.to_string(),
            shown: address.shown(),
            stored: RefCell::new(document.text()),
            document: RefCell::new(document),
            server: RefCell::new(Rc::new(server)),
            metadata: RefCell::default(),
            refusal: RefCell::default(),
            store,
            cache,
            guard,
        };
        let history =
            login.cache.row(&login.row_id()).and_then(|row| serde_json::from_str(&row.limits).ok());
        let mut policy = Policy::new(Rules::default(), history.unwrap_or_default());
        policy.excess = keeps_refusing;
        policy.excuse_setup();
        login.tokens().inspect(|tokens| adopt(tokens, &mut policy));
        Ok(Slot::start(login, policy))
    }

    pub fn server(&self) -> Rc<Server> {
        self.server.borrow().clone()
    }

    pub fn reconfigure(&self, server: Server) {
        self.server.replace(Rc::new(server));
        self.refusal.take();
    }

    pub fn row_id(&self) -> String {
        account_id("mcp", &self.id, "")
    }

    /// The tokens, if they are the present client's.
    pub fn tokens(&self) -> Option<Record> {
        self.document.borrow().tokens_of(self.server().settings.client_id.as_deref()).cloned()
    }

    pub async fn store_document(&self) -> Result<()> {
        let text = self.document.borrow().text();
        if text != *self.stored.borrow() {
            self.store.save(text.clone()).await?;
            self.stored.replace(text);
        }
        Ok(())
    }
}

impl Slot<Login> {
    /// Whether there is no login, none to be made unasked, and nothing left to store.
    pub fn is_blank(&self) -> bool {
        let login = &self.supplier;
        login.document.borrow().is_empty()
            && login.stored.borrow().is_none()
            && !login.server().settings.machine
    }
}

impl Supplier for Login {
    fn id(&self) -> &str {
        &self.id
    }

    fn shown(&self) -> &str {
        &self.shown
    }

    fn origin(&self) -> String {
        self.server().address.url.origin().ascii_serialization()
    }

    fn market(&self) -> Option<String> {
        None
    }

    fn check(&self, now: Moment) -> Result<()> {
        (self.guard)()?;
        self.refusal
            .borrow()
            .as_ref()
            .and_then(|refusal| refusal.in_force(now))
            .map_or(Ok(()), Err)?;
        let (server, document) = (self.server(), self.document.borrow());
        server.settings.check_variables()?;
        match document.tokens_of(server.settings.client_id.as_deref()) {
            _ if server.settings.machine => Ok(()),
            None => Err(server.login_required("you are not logged in to this server")),
            Some(tokens) if tokens.text("refresh_token").is_none() => Err(server.login_required(
                "the server gave no refresh token, so the login ends with its token",
            )),
            Some(tokens) if tokens.stamp().moved => Err(server.login_required(MOVED)),
            Some(tokens) if tokens.stamp().doubted => Err(server.login_required(ENDED)),
            Some(_) => Ok(()),
        }
    }

    async fn issue(&self, _: Option<&str>) -> Result<Grant> {
        self.renew().await.map_err(|error| self.take_in(error))
    }

    async fn save(&self, policy: &Policy) -> Result<()> {
        if let (Some(tokens), Some(lease)) = (&mut self.document.borrow_mut().tokens, &policy.lease)
            && tokens.text("access_token") == Some(&lease.token)
        {
            // Keychains have size limits, so the token is not stored twice.
            let mut lease = lease.clone();
            lease.token = key_hash(&lease.token);
            tokens.restamp(|stamp| stamp.lease = serde_json::to_value(lease).unwrap_or_default());
        }
        let origin = self.origin();
        let limits = serde_json::to_string(&policy.history).unwrap_or_default();
        let row = Row {
            id: self.row_id(),
            key: String::new(),
            issuer: "mcp".into(),
            origin,
            sealed: None,
            limits,
        };
        let (stored, cached) = tokio::join!(self.store_document(), self.cache.save(row));
        stored.and(cached)
    }
}

/// Serves a stored access token only if its end is known, or it has none.
fn adopt(tokens: &Record, policy: &mut Policy) {
    let Some(token) = tokens.text("access_token").filter(|token| http::is_token(token)) else {
        return;
    };
    let now = clock::now();
    match serde_json::from_value::<Lease>(tokens.stamp().lease) {
        Ok(mut lease) if lease.token == key_hash(token) => {
            lease.token = token.into();
            policy.adopt(lease, now);
        }
        _ if tokens.0.contains_key("expires_in") => {}
        _ => {
            let grant = Grant { token: token.into(), expiry: Expiry::In(i64::MAX), date: None };
            let _ = policy.landed(&Ok(grant), Trip { sent: now, received: now }, 0.0);
        }
    }
}

fn keeps_refusing() -> Error {
    Error::new(
        ErrorCode::RateLimited,
        "the server keeps refusing fresh tokens; log in again, or check `resource` and `scopes` \
         in config.toml",
    )
}
