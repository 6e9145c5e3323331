//! The course of one consent: find out whether the user is needed at all, and then ask them.

use bearerd_proto::{
    EnvironmentOffer, Error, ErrorCode, IssuedToken, LoginRequest, LoginStep, Result,
};
use tokio::sync::mpsc;

use super::grant::OAuthGrant;
use super::state::Consent;
use crate::clock::{self, Countdown, MINUTE, Millis, Moment};
use crate::config::Resource;
use crate::credential::task::Credential;
use crate::oauth::{
    Authorization, Challenge, Client, DeviceCode, Discovery, GrantType, Redirect, RedirectListener,
    Server, TokenRequester, TokenResponse, is_refusal,
};

/// A server that is never satisfied must not open tab after tab.
const MAX_UNASKED_CONSENTS: usize = 3;
const UNASKED_WINDOW: Millis = 10 * MINUTE;

/// It runs as a task of its own, which the login's [`Consent`] names.
pub struct ConsentFlow<'a> {
    pub credential: &'a Credential,
    pub grant: &'a OAuthGrant,
    pub request: LoginRequest,
    pub redirects: mpsc::Sender<Redirect>,
}

impl OAuthGrant {
    /// Fails if programs have set off too many consents of late. A person may always ask.
    pub(super) fn check_may_ask(&self, request: &LoginRequest) -> Result<()> {
        let (now, mut unasked) = (clock::now(), self.unasked_consents.borrow_mut());
        unasked.retain(|window| window.left(now) > 0);
        match request.by_user || unasked.len() < MAX_UNASKED_CONSENTS {
            true => Ok(()),
            false => Err(self.address.login_required("the server keeps asking for a login")),
        }
    }

    /// Changes the consent of the calling task, unless another has replaced it.
    pub(super) fn with_own_consent(&self, change: impl FnOnce(&mut Consent)) -> bool {
        let mut state = self.state.borrow_mut();
        state.consent().filter(|it| it.task.id() == tokio::task::id()).map(change).is_some()
    }

    /// Sends the server a `ping`, and gives its challenge if it answers 401.
    pub(super) async fn probe(
        &self,
        caller: Option<&EnvironmentOffer>,
        token: &str,
    ) -> Result<Option<Challenge>> {
        Ok(self.by_any_loan(caller, async |server| server.probe(Some(token)).await).await?.0)
    }
}

impl ConsentFlow<'_> {
    pub async fn run(self, redirects: mpsc::Receiver<Redirect>) -> Result<()> {
        let (settings, tokens) = (self.grant.settings(), self.grant.tokens().unwrap_or_default());
        let given = self.request.challenge.as_deref().map(Challenge::parse);
        let step_up = given.iter().filter(|it| it.insufficient_scope).flat_map(|it| &it.scopes);
        let wanted = union(
            self.request.scopes.iter().chain(step_up).chain(settings.scopes.iter().flatten()),
        );
        let had = tokens.stamp().scopes;
        // A grant keeps the resource that it began with, so a changed setting takes a new one.
        let has_other_resource = match (&settings.resource, tokens.stamp().resource) {
            (Resource::Fixed(wanted), had) => had.as_ref() != Some(wanted),
            (Resource::Discovered(sent), had) => !sent && had.is_some(),
        };
        if wanted.iter().all(|scope| had.contains(scope))
            && !(self.request.by_user && has_other_resource)
            && self.has_working_token(given.as_ref()).await?
        {
            return Ok(());
        }
        self.grant.check_may_ask(&self.request)?;
        let discover = async |server: &Server| Discovery::run(server, given.as_ref()).await;
        let (discovery, loan) = self.grant.by_any_loan(self.caller(), discover).await?;
        // A consent that named no scope got the server's default, which naming one would give up.
        let default =
            tokens.text("scope").filter(|_| had.is_empty() && !wanted.is_empty()).map(String::from);
        let scopes = union(had.iter().chain(&default).chain(&discovery.scopes).chain(&wanted));
        self.grant.with_own_consent(|consent| consent.request.scopes = scopes.clone());
        let outcome =
            self.get_grant(&self.grant.server(&loan), &discovery, &scopes, redirects).await;
        let keyring = &self.grant.keyring;
        match &outcome {
            Ok(()) => keyring.note_success(&loan),
            // Without a `client_id`, it was a registration that was refused, and no secret of ours.
            Err(error) if settings.client_id.is_some() => keyring.note_failure(&loan, error),
            Err(_) => {}
        }
        outcome
    }

    fn caller(&self) -> Option<&EnvironmentOffer> {
        self.request.environment.as_ref()
    }

    /// A transient failure is an error here, so that an outage never opens a tab.
    async fn has_working_token(&self, given: Option<&Challenge>) -> Result<bool> {
        let for_person = self.request.by_user && !self.grant.settings().machine;
        if for_person && self.grant.tokens().is_some_and(|tokens| tokens.stamp().refused) {
            // Its access token may work for some minutes yet, but nothing will follow it.
            return Ok(false);
        }
        let mut refused = None;
        loop {
            let token = match self.credential.token(refused.as_deref()).await {
                Ok(token) => token.access_token.clone(),
                Err(error) => {
                    let needs_user = error.code == ErrorCode::LoginRequired
                        || self.credential.is_contested()
                        || (error.code == ErrorCode::RateLimited && refused.is_some())
                        || (for_person && is_refusal(&error));
                    return if needs_user { Ok(false) } else { Err(error) };
                }
            };
            if self.request.stale.as_ref() == Some(&token) {
                return match given.is_some_and(|given| given.insufficient_scope) {
                    true => Err(Error::setup(
                        "the server wants a scope that it did not grant when asked",
                    )
                    .remedy("check your account's rights")),
                    false => Ok(false),
                };
            }
            if !self.request.by_user || self.grant.probe(self.caller(), &token).await?.is_none() {
                return Ok(true);
            }
            if refused.replace(token).is_some() {
                return Ok(false);
            }
        }
    }

    async fn get_grant(
        &self,
        server: &Server,
        discovery: &Discovery,
        scopes: &[String],
        redirects: mpsc::Receiver<Redirect>,
    ) -> Result<()> {
        let (metadata, stored) = (&discovery.metadata, self.grant.client());
        if server.settings.machine {
            self.count_if_unasked();
            let sent = clock::now();
            let issue =
                async || Ok((self.grant.as_machine(server, discovery, scopes).await?, sent));
            return self.replace_grant(issue).await;
        }
        let choose = async |grant_type| {
            Client::choose(server, metadata, stored.as_ref(), grant_type, scopes).await
        };
        // If this client may not use the device grant after all, a browser elsewhere will do.
        if let Some(url) =
            metadata.device_authorization_endpoint.as_ref().filter(|_| self.request.no_browser)
            && let Ok(client) = choose(GrantType::Device).await
            && let requester = discovery.with_client(server, &client)
            && let Ok(code) = DeviceCode::request(&requester, url, scopes).await
        {
            let (url, user_code) = (code.url.to_string(), code.user_code.clone());
            self.prompt(LoginStep::Device { url, user_code }, false);
            let issued = code.wait(&requester).await;
            return self.keep(&requester, scopes, async || issued).await;
        }

        server.vet(metadata.authorization_endpoint()?, "authorization endpoint")?;
        let listener = RedirectListener::bind(server, stored.as_ref()).await?;
        let uri = listener.uri.as_str();
        let mut client = choose(GrantType::Browser(uri)).await?;
        // A new registration needs no trial, and an old one only while a person waits.
        if (server.settings.client_id.is_some() || (client.reused && self.request.by_user))
            && let requester = discovery.with_client(server, &client)
            && let Some(refusal) = Authorization::foresee_refusal(&requester, uri, scopes).await
        {
            if !client.reused {
                return Err(refusal);
            }
            client =
                Client::choose(server, metadata, None, GrantType::Browser(uri), scopes).await?;
        }
        if client.reused {
            // A server that has deleted it never redirects. Unless this consent ends well, the next
            // registers again.
            self.grant
                .edit(|it| it.client.iter_mut().for_each(|it| it.restamp(|it| it.refused = true)));
            self.credential.save_soon();
        }
        let requester = discovery.with_client(server, &client);
        let authorization = Authorization::begin(&requester, uri, scopes)?;
        self.prompt(
            LoginStep::Browser { url: authorization.url.to_string(), open: true },
            client.reused,
        );
        tokio::select! {
            outcome = self.redeem(&requester, &authorization, scopes, redirects) => outcome,
            never = listener.serve(server, self.redirects.clone()) => match never {},
        }
    }

    fn count_if_unasked(&self) {
        let window = Countdown::new(clock::now(), UNASKED_WINDOW);
        self.grant.unasked_consents.borrow_mut().extend((!self.request.by_user).then_some(window));
    }

    /// Lets the callers tell the user what to do.
    fn prompt(&self, step: LoginStep, may_be_stuck: bool) {
        self.count_if_unasked();
        self.grant.with_own_consent(|it| (it.prompt, it.may_be_stuck) = (Some(step), may_be_stuck));
        self.grant.consent_changed.notify_waiters();
    }

    /// Waits for the redirect that answers `authorization`, and exchanges its code.
    async fn redeem(
        &self,
        requester: &TokenRequester<'_>,
        authorization: &Authorization,
        scopes: &[String],
        mut redirects: mpsc::Receiver<Redirect>,
    ) -> Result<()> {
        while let Some(redirect) = redirects.recv().await {
            let Some(code) = authorization.code(&redirect.query, requester.metadata) else {
                let cause = "this is not the answer to the login that is waiting";
                let stray = Error::new(ErrorCode::BadRequest, cause)
                    .remedy("use the address at which the newest login ends");
                let _ = redirect.outcome.send(Err(stray));
                continue;
            };
            // The server has redirected, so it knows the registration.
            self.grant.with_own_consent(|consent| consent.may_be_stuck = false);
            let exchange = async || authorization.exchange(requester, &code?).await;
            let outcome = self.keep(requester, scopes, exchange).await;
            let _ = redirect.outcome.send(outcome.clone());
            return outcome;
        }
        Err(self.grant.address.login_required("the login was cancelled"))
    }

    async fn keep(
        &self,
        requester: &TokenRequester<'_>,
        scopes: &[String],
        issue: impl AsyncFnOnce() -> Result<TokenResponse>,
    ) -> Result<()> {
        self.replace_grant(async || {
            let issued = issue().await?;
            // The login that we have is not given up for one that is of no use.
            let (sent, _) = (issued.sent, issued.token.as_ref().map_err(Error::clone)?);
            Ok((self.grant.accept(requester, issued, scopes)?, sent))
        })
        .await
    }

    /// Runs `issue`, which also says when it asked, while no refresh does. A daemon that is
    /// stopping waits for it.
    async fn replace_grant(
        &self,
        issue: impl AsyncFnOnce() -> Result<(IssuedToken, Moment)>,
    ) -> Result<()> {
        let _changing = self.credential.lock().await;
        if self.credential.is_closed() {
            let cause = "the daemon stopped during the login";
            return Err(Error::new(ErrorCode::LoginRequired, cause).remedy("log in again"));
        }
        self.credential.start_over(Some(issue().await?)).await
    }
}

/// Each scope once, in the order in which it first comes. A text may hold several.
pub fn union<'a>(scopes: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for scope in scopes.into_iter().flat_map(|scopes| scopes.split_whitespace()) {
        if !all.iter().any(|known| known == scope) {
            all.push(scope.into());
        }
    }
    all
}
