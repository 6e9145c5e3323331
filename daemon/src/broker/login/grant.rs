//! One login as its slot's supplier: its document, and the refresh that only the daemon ever makes.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Expiry, Grant, Result, Rules, account_id, key_hash};

use crate::broker::cool_down::CoolDown;
use crate::broker::lease::{Lease, Trip};
use crate::broker::policy::Policy;
use crate::broker::slot::{Guard, Slot, Supplier};
use crate::clock::{self, Moment};
use crate::http;
use crate::oauth::{
    Client, Discovery, Document, Endpoint, Issued, Metadata, Record, Server, Stamp,
};
use crate::store::{DocumentStore, Row, TokenCache};

pub struct Login {
    id: String,
    shown: String,
    server: RefCell<Rc<Server>>,
    pub document: RefCell<Document>,
    store: DocumentStore,
    /// What the store holds, so that a keychain is written only when something has changed.
    stored: RefCell<Option<String>>,
    metadata: RefCell<Option<Metadata>>,
    /// Of a fixed client's secret.
    refusal: RefCell<Option<CoolDown>>,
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

    /// Takes `issued` into the document. A new client replaces the old one, and its tokens with it.
    pub fn accept(
        &self,
        endpoint: &Endpoint<'_>,
        issued: Issued,
        scopes: &[String],
    ) -> Result<Grant> {
        let (mut client, mut tokens) = (endpoint.client.record.clone(), issued.record);
        client.restamp(|stamp| stamp.doubted = false);
        let resource = endpoint.resource.map(Into::into);
        tokens.restamp(|stamp| {
            *stamp = Stamp { resource, scopes: scopes.into(), ..Stamp::default() }
        });
        let mut document = self.document.borrow_mut();
        (document.client, document.tokens) = (Some(client), Some(tokens));
        self.metadata.replace(Some(endpoint.metadata.clone()));
        self.refusal.take();
        issued.grant
    }

    /// `client_credentials`, for `scopes`.
    pub async fn as_machine(&self, discovery: &Discovery, scopes: &[String]) -> Result<Grant> {
        let (server, metadata) = (&*self.server(), &discovery.metadata);
        let client = Client::fixed(server, metadata, self.document.borrow().client.as_ref())?;
        let client = &client
            .ok_or_else(|| Error::setup("a machine client needs a `client_id` in config.toml"))?;
        let endpoint =
            Endpoint { server, metadata, client, resource: discovery.resource.as_deref() };
        self.accept(&endpoint, endpoint.client_credentials(scopes).await?, scopes)
    }

    /// Runs `call` against the issuer that `tokens` came from. They are never sent to another.
    async fn at_issuer<T>(
        &self,
        tokens: &Record,
        call: impl AsyncFnOnce(&Endpoint<'_>) -> Result<T>,
    ) -> Result<T> {
        let (server, issuer, stamp) =
            (&*self.server(), tokens.text("issuer").unwrap_or_default(), tokens.stamp());
        let mut known = self.metadata.borrow().clone().filter(|metadata| metadata.issuer == issuer);
        if known.is_none() {
            known = Metadata::of(server, issuer).await.or_else(|error| {
                if error.code == ErrorCode::BadSetup { Ok(None) } else { Err(error) }
            })?;
        }
        // Tokens that another program stored do not say which resource they are for.
        let (metadata, resource) =
            match known.filter(|_| stamp.resource.is_some() || !stamp.lease.is_null()) {
                Some(metadata) => (metadata, stamp.resource),
                None => {
                    let found = Discovery::run(server, server.probe(None).await?.as_ref()).await?;
                    (found.metadata, stamp.resource.or(found.resource))
                }
            };
        if metadata.issuer != issuer {
            let mut document = self.document.borrow_mut();
            document
                .tokens
                .iter_mut()
                .for_each(|tokens| tokens.restamp(|stamp| stamp.moved = true));
            return Err(server.login_required(MOVED));
        }
        self.metadata.replace(Some(metadata.clone()));
        let id = tokens.text("client_id").unwrap_or_default();
        let stored = self
            .document
            .borrow()
            .client
            .clone()
            .filter(|client| client.text("client_id") == Some(id));
        let client = stored
            .map_or_else(|| Client::named(id, &metadata), |record| Client { record, reused: true });
        call(&Endpoint {
            server,
            metadata: &metadata,
            client: &client,
            resource: resource.as_deref(),
        })
        .await
    }

    async fn renew(&self) -> Result<Grant> {
        let server = self.server();
        let Some(tokens) = self.tokens() else {
            self.check(clock::now())?;
            let discovery = Discovery::run(&server, server.probe(None).await?.as_ref()).await?;
            return self.as_machine(&discovery, &discovery.scopes).await;
        };
        let scopes = tokens.stamp().scopes;
        self.at_issuer(&tokens, async |endpoint| {
            let issued = match tokens.text("refresh_token").filter(|_| !server.settings.machine) {
                Some(refresh_token) => endpoint.refresh(refresh_token).await?,
                None if server.settings.machine => endpoint.client_credentials(&scopes).await?,
                None => return Err(server.login_required("the login has expired")),
            };
            self.accept(endpoint, issued, &scopes)
        })
        .await
    }

    /// Makes sure that what the server has refused is not sent again, and deletes none of it.
    fn take_in(&self, error: Error) -> Error {
        let (server, mut document) = (self.server(), self.document.borrow_mut());
        let fixed = server.settings.client_id.is_some();
        match error.code {
            ErrorCode::LoginRequired | ErrorCode::BadCredentials
                if server.settings.machine
                    || (fixed && error.code == ErrorCode::BadCredentials) =>
            {
                let refusal =
                    CoolDown::refusal(error, self.refusal.borrow().as_ref(), clock::now());
                self.refusal.borrow_mut().insert(refusal).error.clone()
            }
            ErrorCode::LoginRequired | ErrorCode::BadCredentials => {
                let Document { client, tokens, .. } = &mut *document;
                let refused = tokens
                    .iter_mut()
                    .chain(client.iter_mut().filter(|_| error.code == ErrorCode::BadCredentials));
                refused.for_each(|record| record.restamp(|stamp| stamp.doubted = true));
                if error.code == ErrorCode::LoginRequired && error.issuer_code.is_none() {
                    // We found this ourselves, and have said why.
                    return error;
                }
                let mut required = server.login_required(ENDED);
                required.issuer_code = error.issuer_code;
                required
            }
            _ => {
                // The endpoint may have moved.
                self.metadata.take();
                error
            }
        }
    }

    /// Ends the grant at the authorization server. Returns whether there was one.
    pub async fn revoke(&self) -> Result<bool> {
        let Some(tokens) = self.tokens() else { return Ok(false) };
        self.at_issuer(&tokens, async |endpoint| {
            let mut outcomes = Vec::new();
            for kind in ["refresh_token", "access_token"] {
                if let Some(token) = tokens.text(kind) {
                    outcomes.push(endpoint.revoke(kind, token).await);
                }
            }
            // The grant ends with its refresh token. Many servers cannot revoke an access token.
            outcomes.into_iter().next().transpose().map(|revoked| revoked.is_some())
        })
        .await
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

const ENDED: &str = "the server has ended this login";
const MOVED: &str = "the server has moved to another issuer";

impl Slot<Login> {
    /// Whether there is no login, none to be made unasked, and nothing left to store.
    pub fn is_blank(&self) -> bool {
        let login = &self.supplier;
        login.document.borrow().text().is_none()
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

    async fn issue(&self) -> Result<Grant> {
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
        "the server keeps refusing fresh tokens; log in again, or check `resource` and `scopes` in config.toml",
    )
}
