//! Every credential that the daemon knows, and how a request finds its own.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_proto::{
    AccountState, AccountStatus, EnvironmentOffer, Error, ErrorCode, Evidence, Identity, Logins,
    Paths, Result,
};
use tracing::{info, warn};

use super::context::Context;
use super::environments::LoginLenders;
use super::id::{CredentialId, LOGIN_ISSUER, Selector};
use super::keyring::{Loan, no_keys};
use super::missing_logins::MissingLogins;
use super::names::Names;
use super::source::app_keys::{self, AppKeys};
use super::source::oauth_grant::OAuthGrant;
use super::task::{Credential, Guard, StoredHistory};
use crate::clock::{self, SECOND};
use crate::config::{ConfigFile, ServerAddress};
use crate::lender::Lender;
use crate::oauth::LocalLender;
use crate::secret::SealingKey;
use crate::store::{CredentialsDb, NameRecord, TokenCache};

/// Any URL can be asked about. After this many new credentials, the blank ones are dropped.
const SWEEP_INTERVAL: usize = 256;

pub struct Registry {
    /// By the text of their ids.
    credentials: RefCell<HashMap<String, Rc<Credential>>>,
    context: Rc<Context>,
    created: Cell<usize>,
    closed: Cell<bool>,
    missing: MissingLogins,
}

impl Registry {
    /// A login's store is read only when it is first asked for, so a locked keychain stops no other.
    pub async fn load(
        paths: Paths,
        config: Rc<ConfigFile>,
        cache: Rc<TokenCache>,
        database: Rc<CredentialsDb>,
        guard: Guard,
    ) -> Self {
        let names = Names::load(database.clone()).await;
        let login_lenders = LoginLenders::new(LocalLender::new(config.clone()));
        let shared_tokens = Default::default();
        let context = Rc::new(Context {
            paths,
            config,
            cache,
            database,
            names,
            login_lenders,
            shared_tokens,
            guard,
        });
        let (credentials, created, closed, missing) = Default::default();
        let registry = Self { credentials, context, created, closed, missing };
        // An unreadable database is reported by whatever needs it.
        let stored = registry.context.database.logins().await.unwrap_or_default();
        for address in stored.iter().flat_map(|url| ServerAddress::parse(url, None)) {
            registry.add(OAuthGrant::start(address, true, registry.context.clone()));
        }
        registry.drop_rows_of_no_login().await;
        registry
    }

    /// Such a row is worth keeping only while one of its waits runs.
    async fn drop_rows_of_no_login(&self) {
        let (cache, now) = (&self.context.cache, clock::now());
        let mut ids = cache.ids_of_issuer(LOGIN_ISSUER);
        self.all().iter().for_each(|credential| _ = ids.remove(&credential.id.row_id()));
        ids.retain(|id| !StoredHistory::read(cache, id).history.has_wait(now));
        cache.remove(ids).await.unwrap_or_else(|error| warn!("{error}"));
    }

    fn add(&self, credential: Rc<Credential>) -> Rc<Credential> {
        let mut credentials = self.credentials.borrow_mut();
        if self.created.replace(self.created.get() + 1).is_multiple_of(SWEEP_INTERVAL) {
            // Two references are this map's and the task's. Any more is a caller's.
            let is_unused = |it: &Rc<Credential>| Rc::strong_count(it) <= 2 && it.source.is_blank();
            credentials.extract_if(|_, it| is_unused(it)).for_each(|(_, it)| it.close());
        }
        if self.closed.get() {
            credential.close();
        }
        credentials.insert(credential.identity.id.clone(), credential.clone());
        credential
    }

    fn get(&self, id: &str) -> Option<Rc<Credential>> {
        self.credentials.borrow().get(id).cloned()
    }

    fn all(&self) -> Vec<Rc<Credential>> {
        self.credentials.borrow().values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.credentials.borrow().len()
    }

    /// The id that a request's `account` means, whether or not the daemon has keys for it.
    pub fn resolve(&self, account: Option<&str>) -> Result<CredentialId> {
        let has_no_working_secret =
            |id: &str| self.get(id).is_none_or(|it| it.source.keyring().all_refused());
        match Selector::parse(account)? {
            Selector::Id(id) => Ok(id),
            Selector::Name(name) => self
                .context
                .names
                .resolve(name.as_deref(), has_no_working_secret)
                .map(CredentialId::Account),
        }
    }

    /// An account is there once its keys have been lent. A login is there for any URL.
    pub fn find(&self, account: Option<&str>) -> Result<Rc<Credential>> {
        if let Some(credential) = account.and_then(|id| self.get(id)) {
            return Ok(credential);
        }
        let id = self.resolve(account)?;
        match (self.get(&id.to_string()), id) {
            (Some(credential), _) => Ok(credential),
            (None, CredentialId::Account(_)) => Err(no_keys()),
            (None, CredentialId::Login(address)) => {
                Ok(self.add(OAuthGrant::start(address, false, self.context.clone())))
            }
        }
    }

    /// Like [`find`](Self::find), for a caller that has had `token` refused. The report counts even
    /// if the account has no keys yet, so that whoever brings them does not get that token.
    pub fn find_after_refusal(&self, account: Option<&str>, token: &str) -> Result<Rc<Credential>> {
        self.find(account).inspect_err(|_| {
            if let Ok(CredentialId::Account(id)) = self.resolve(account) {
                app_keys::end_cached_token(&self.context, &id, token);
            }
        })
    }

    pub fn logins(&self) -> Logins {
        let is_made =
            |it: &Rc<Credential>| matches!(it.id, CredentialId::Login(_)) && !it.source.is_blank();
        let mut known: Vec<_> =
            self.all().into_iter().filter(is_made).map(|it| it.id.to_string()).collect();
        known.sort();
        Logins { missing: self.missing.beside(&known), known }
    }

    /// `error` as a caller of `credential` gets it. If that is a login that was never made, it is
    /// noted, and the error names any login that the caller may have meant.
    pub fn explain(&self, credential: &Credential, error: Error) -> Error {
        match &credential.id {
            CredentialId::Login(address)
                if error.code == ErrorCode::LoginRequired && credential.source.is_blank() =>
            {
                if address.is_masked() {
                    return ServerAddress::not_whole(error.code);
                }
                self.missing.note(address);
                address.never_logged_in(error.cause(), &self.logins().known)
            }
            _ => error,
        }
    }

    /// The accounts that `evidence` points to, or all of them.
    pub fn identify(&self, evidence: Option<Evidence>) -> Vec<Identity> {
        let now = clock::now().wall / SECOND;
        let is_meant = |credential: &Rc<Credential>| match &evidence {
            _ if matches!(credential.id, CredentialId::Login(_)) => false,
            Some(Evidence::SealingKey(text)) => SealingKey::from_hex(text)
                .is_some_and(|it| credential.source.keyring().has_secret(&it)),
            Some(Evidence::Token(token)) => {
                credential.recent_tokens.borrow().until(token, now).is_some()
            }
            None => true,
        };
        let mut found: Vec<_> =
            self.all().into_iter().filter(is_meant).map(|it| it.identity.clone()).collect();
        found.sort_by(|a, b| a.id.cmp(&b.id));
        found
    }

    /// Takes a loan of an account's secret. Nothing is issued until someone asks.
    pub fn borrow_keys(&self, identity: &Identity, loan: Loan) {
        info!(account = identity.id, name = identity.name, "has keys");
        let new = || self.add(AppKeys::start(identity, self.context.clone()));
        let credential = self.get(&identity.id).unwrap_or_else(new);
        if let Some(keys) = credential.source_as::<AppKeys>() {
            keys.add_loan(&credential, loan);
            keys.add_name(&credential, &identity.name);
        }
    }

    /// Whether the account has a loan of this secret by this route. If so, it takes the name too.
    pub fn has_keys(&self, identity: &Identity, secret: &SealingKey, route: &str) -> bool {
        let credential = self.get(&identity.id).filter(|it| it.source.keyring().has(secret, route));
        let Some(credential) = credential else { return false };
        credential
            .source_as::<AppKeys>()
            .inspect(|keys| keys.add_name(&credential, &identity.name));
        true
    }

    /// Takes a loan of an environment, for any login.
    pub fn borrow_environment(&self, offer: EnvironmentOffer, lender: Rc<dyn Lender>) {
        self.context.login_lenders.add(offer, lender);
        let logins = self.all().into_iter().filter(|it| matches!(it.id, CredentialId::Login(_)));
        logins.for_each(|login| login.note_new_loan(|_| ()));
    }

    pub fn has_environment(&self, offer: &EnvironmentOffer) -> bool {
        self.context.login_lenders.has(offer)
    }

    /// Gives up every loan, which tells each holder to exit.
    pub fn return_loans(&self) {
        self.context.login_lenders.clear();
        self.all().iter().for_each(|credential| credential.source.keyring().replace(Vec::new()));
    }

    /// Ends an account's token at its issuer. Gives its id, and whether it had a live token.
    pub async fn revoke(&self, account: &str) -> Result<(String, bool)> {
        let credential = self.find(Some(account))?;
        let keys = credential.source_as::<AppKeys>().ok_or_else(not_an_account)?;
        Ok((credential.identity.id.clone(), keys.revoke(&credential).await?))
    }

    /// Drops an account's loans, names and cached token. Gives its id.
    pub async fn forget(&self, account: &str) -> Result<String> {
        let CredentialId::Account(id) = self.resolve(Some(account))? else {
            return Err(not_an_account());
        };
        let Context { cache, names, .. } = &*self.context;
        if let Some(credential) = self.get(&id) {
            // It stays in the map until its work is over, so that no second task issues beside it.
            credential.close();
            credential.drain().await;
            credential.source.keyring().replace(Vec::new());
            credential.disown_tokens();
            self.credentials.borrow_mut().remove(&id);
        } else if cache.row(&id).is_none() && !names.by_account().contains_key(&id) {
            return Err(no_keys());
        }
        app_keys::erase(&self.context, &id).await.map(|()| id)
    }

    /// Finishes the issuances that are under way, and then starts no more.
    pub async fn drain(&self) {
        // While a slow issuer keeps us running, the other credentials are served as usual.
        close(self.all().into_iter().filter(|credential| credential.is_working()).collect()).await;
        self.closed.set(true);
        close(self.all()).await;
        self.check_database().await;
    }

    /// Verifies `credentials.db`, and restores it if it was deleted.
    pub async fn check_database(&self) {
        // If our folder is gone, the file at that path is a successor's.
        if (self.context.guard)().is_ok() {
            self.context.database.check().await;
        }
    }

    /// The accounts by name, also those that are only on record, and then the logins by URL.
    pub async fn status(&self) -> Vec<AccountStatus> {
        let mut live = HashMap::new();
        for credential in self.all() {
            live.extend(
                credential.status().await.map(|status| (credential.identity.id.clone(), status)),
            );
        }
        let account = |(id, records): (String, Vec<NameRecord>)| {
            let NameRecord { origin, market, .. } = records[0].clone();
            let state = AccountState::NoKeys;
            let on_record =
                AccountStatus { id: id.clone(), origin, market, state, ..AccountStatus::default() };
            let mut names: Vec<_> = records.into_iter().map(|record| record.name).collect();
            names.sort();
            AccountStatus { names, ..live.remove(&id).unwrap_or(on_record) }
        };
        let mut accounts: Vec<_> =
            self.context.names.by_account().into_iter().map(account).collect();
        let mut logins: Vec<_> = live.into_values().collect();
        for group in [&mut accounts, &mut logins] {
            group.sort_by(|a, b| a.names.cmp(&b.names));
        }
        [accounts, logins].concat()
    }

    /// Why some login is in memory only, if one is. Unlike a token, it cannot be issued again.
    pub fn unsaved_login(&self) -> Option<Error> {
        let is_unsaved = |it: &Rc<Credential>| it.source_as().is_some_and(OAuthGrant::is_unsaved);
        self.all().into_iter().filter(is_unsaved).find_map(|login| login.save_error())
    }

    /// Trouble with the disk.
    pub fn warnings(&self) -> Vec<Error> {
        let Context { cache, names, database, .. } = &*self.context;
        let unsaved = self.all().iter().find_map(|credential| credential.save_error());
        let all = [
            cache.warning(),
            unsaved,
            self.unsaved_login(),
            names.unreadable(),
            database.warning(),
        ];
        let mut warnings: Vec<_> = all.into_iter().flatten().collect();
        warnings.dedup();
        warnings
    }
}

async fn close(credentials: Vec<Rc<Credential>>) {
    credentials.iter().for_each(|credential| credential.close());
    for credential in credentials {
        credential.drain().await;
    }
}

fn not_an_account() -> Error {
    Error::new(ErrorCode::BadRequest, "that is a login")
        .remedy("`bearerd logout URL` revokes and clears it")
}
