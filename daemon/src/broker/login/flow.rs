//! The course of one login: find out whether the user is needed at all, and then get consent.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, LoginRequest, LoginStep, Result};
use tokio::sync::mpsc;

use super::grant::Login;
use super::pending::Pending;
use crate::broker::slot::Slot;
use crate::clock;
use crate::config::Resource;
use crate::oauth::{
    Arrival, Authorization, Challenge, Client, DeviceCode, Discovery, Endpoint, Flavour, Issued,
    Record, RedirectListener, Server, is_refusal,
};

pub struct Flow<'a> {
    pub slot: &'a Slot<Login>,
    pub server: Rc<Server>,
    pub request: LoginRequest,
    pub allowed: Result<()>,
    pub pending: &'a Pending,
}

impl Flow<'_> {
    pub async fn run(self, arrivals: mpsc::Receiver<Arrival>) -> Result<()> {
        let given = self.request.challenge.as_deref().map(Challenge::parse);
        let tokens = self.slot.supplier.tokens().unwrap_or_default();
        let had = tokens.stamp().scopes;
        let step_up =
            given.iter().filter(|given| given.insufficient_scope).flat_map(|given| &given.scopes);
        let wanted = union(
            self.request
                .scopes
                .iter()
                .chain(step_up)
                .chain(self.server.settings.scopes.iter().flatten()),
        );
        // A grant keeps the resource that it began with, so a changed setting takes a new one.
        let has_other_resource = match (&self.server.settings.resource, tokens.stamp().resource) {
            (Resource::Fixed(wanted), had) => had.as_ref() != Some(wanted),
            (Resource::Discovered(sent), had) => !sent && had.is_some(),
        };
        if wanted.iter().all(|scope| had.contains(scope))
            && !(self.request.by_user && has_other_resource)
            && self.has_working_token(given.as_ref()).await?
        {
            return Ok(());
        }
        self.allowed.clone()?;
        let challenge = match given {
            Some(given) => Some(given),
            None => self.server.probe(None).await?,
        };
        let discovery = Discovery::run(&self.server, challenge.as_ref()).await?;
        // A login that named no scope got the server's default, which naming one would give up.
        let default =
            tokens.text("scope").filter(|_| had.is_empty() && !wanted.is_empty()).map(String::from);
        let scopes = union(had.iter().chain(&default).chain(&discovery.scopes).chain(&wanted));
        if self.server.settings.machine {
            let sent = clock::now();
            let issue =
                async || Ok((self.slot.supplier.as_machine(&discovery, &scopes).await?, sent));
            return self.slot.replace(issue).await;
        }
        if let Some(url) = discovery
            .metadata
            .device_authorization_endpoint
            .as_ref()
            .filter(|_| self.request.no_browser)
            && let Some(outcome) = self.on_another_device(&discovery, url, &scopes).await
        {
            return outcome;
        }
        self.in_browser(&discovery, &scopes, arrivals).await
    }

    /// A passing failure is an error here, so that an outage never opens a tab.
    async fn has_working_token(&self, given: Option<&Challenge>) -> Result<bool> {
        let for_person = self.request.by_user && !self.server.settings.machine;
        if for_person && self.slot.supplier.tokens().is_some_and(|tokens| tokens.stamp().doubted) {
            // Its access token may work for some minutes yet, but nothing will follow it.
            return Ok(false);
        }
        let mut refused = None;
        loop {
            let token = match self.slot.token_text(refused.as_deref()).await {
                Err(error) if error.code == ErrorCode::LoginRequired => return Ok(false),
                Err(_) if self.slot.is_contested() => return Ok(false),
                Err(error) if error.code == ErrorCode::RateLimited && refused.is_some() => {
                    return Ok(false);
                }
                Err(error) if for_person && is_refusal(&error) => return Ok(false),
                token => token?,
            };
            if self.request.stale.as_ref() == Some(&token) {
                return match given.is_some_and(|given| given.insufficient_scope) {
                    true => Err(Error::setup(
                        "the server wants a scope that it did not grant when asked; check your \
                         account's rights",
                    )),
                    false => Ok(false),
                };
            }
            if !self.request.by_user || self.server.probe(Some(&token)).await?.is_none() {
                return Ok(true);
            }
            if refused.replace(token).is_some() {
                return Ok(false);
            }
        }
    }

    fn stored_client(&self) -> Option<Record> {
        self.slot.supplier.document.borrow().client.clone()
    }

    fn endpoint<'a>(&'a self, discovery: &'a Discovery, client: &'a Client) -> Endpoint<'a> {
        Endpoint {
            server: &self.server,
            metadata: &discovery.metadata,
            client,
            resource: discovery.resource.as_deref(),
        }
    }

    /// `None` if this client may not use the device grant after all.
    async fn on_another_device(
        &self,
        discovery: &Discovery,
        url: &str,
        scopes: &[String],
    ) -> Option<Result<()>> {
        let client = Client::choose(
            &self.server,
            &discovery.metadata,
            self.stored_client().as_ref(),
            Flavour::Device,
            scopes,
        )
        .await
        .ok()?;
        let endpoint = self.endpoint(discovery, &client);
        let code = DeviceCode::request(&endpoint, url, scopes).await.ok()?;
        self.pending.announce(
            LoginStep::Device { url: code.url.to_string(), user_code: code.user_code.clone() },
            false,
        );
        let issued = code.wait(&endpoint).await;
        Some(self.keep(&endpoint, scopes, async || issued).await)
    }

    async fn in_browser(
        &self,
        discovery: &Discovery,
        scopes: &[String],
        arrivals: mpsc::Receiver<Arrival>,
    ) -> Result<()> {
        let (server, metadata, stored) = (&*self.server, &discovery.metadata, self.stored_client());
        server.vet(metadata.authorization_endpoint()?, "authorization endpoint")?;
        let listener = RedirectListener::bind(server, stored.as_ref()).await?;
        let redirect_uri = listener.uri.as_str();
        let client = Client::choose(
            server,
            metadata,
            stored.as_ref(),
            Flavour::Browser(redirect_uri),
            scopes,
        )
        .await?;
        if client.reused {
            // A server that has deleted it never redirects. Unless this login ends well, the next
            // registers again.
            let mut document = self.slot.supplier.document.borrow_mut();
            document
                .client
                .iter_mut()
                .for_each(|client| client.restamp(|stamp| stamp.doubted = true));
            self.slot.save_soon();
        }
        let endpoint = self.endpoint(discovery, &client);
        let authorization = Authorization::begin(&endpoint, redirect_uri, scopes)?;
        self.pending.announce(
            LoginStep::Browser { url: authorization.url.to_string(), open: false },
            client.reused,
        );

        tokio::select! {
            outcome = self.redeem(&endpoint, &authorization, scopes, arrivals) => outcome,
            never = listener.serve(server, self.pending.arrivals.clone()) => match never {},
        }
    }

    /// Waits for the redirect that answers `authorization`, and exchanges its code.
    async fn redeem(
        &self,
        endpoint: &Endpoint<'_>,
        authorization: &Authorization,
        scopes: &[String],
        mut arrivals: mpsc::Receiver<Arrival>,
    ) -> Result<()> {
        while let Some(arrival) = arrivals.recv().await {
            let Some(code) = authorization.code(&arrival.query, endpoint.metadata) else {
                let stray = "this is not the answer to the login that is waiting; use the \
                                 address at which the newest login ends";
                let _ = arrival.outcome.send(Err(Error::new(ErrorCode::BadRequest, stray)));
                continue;
            };
            self.pending.note_answer();
            let outcome = self
                .keep(endpoint, scopes, async || authorization.exchange(endpoint, &code?).await)
                .await;
            let _ = arrival.outcome.send(outcome.clone());
            return outcome;
        }
        Err(self.server.login_required("the login was cancelled"))
    }

    async fn keep(
        &self,
        endpoint: &Endpoint<'_>,
        scopes: &[String],
        issue: impl AsyncFnOnce() -> Result<Issued>,
    ) -> Result<()> {
        let accept = async || {
            let issued = issue().await?;
            // The login that we have is not given up for one that is of no use.
            let (sent, _) = (issued.sent, issued.grant.as_ref().map_err(Error::clone)?);
            Ok((self.slot.supplier.accept(endpoint, issued, scopes)?, sent))
        };
        self.slot.replace(accept).await
    }
}

fn union<'a>(scopes: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for scope in scopes.into_iter().flat_map(|scopes| scopes.split_whitespace()) {
        if !all.iter().any(|known| known == scope) {
            all.push(scope.into());
        }
    }
    all
}
