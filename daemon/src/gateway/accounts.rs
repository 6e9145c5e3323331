//! The accounts of a run, and which of them a request is for.
//!
//! Keys are the best evidence, then a token that the daemon knows. Only a caller that has proved
//! itself with the proxy's password is served on less.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Evidence, Identity, Result, account_id};
use url::Url;

use super::account::{Access, Account};
use super::admitted_tokens::LONGEST_TOKEN;
use super::context::Context;
use super::daemon_link::DaemonLink;
use super::keys::BroughtKeys;
use crate::issuer::Site;

pub struct Accounts {
    pub context: Rc<Context>,
    known: RefCell<Vec<Rc<Account>>>,
    /// Whether the program may use an account of the daemon's whose keys it brings.
    may_take_up: Box<dyn Fn(&Identity) -> bool>,
    /// The sites at which the program has brought keys that fit no account.
    with_unknown_keys: RefCell<HashSet<Url>>,
    daemon: Rc<DaemonLink>,
}

/// The account that a token admits a call to.
pub struct Admission {
    pub account: Rc<Account>,
    /// If the token is all that the caller has shown, its epoch: a revocation then ends the call.
    pub epoch: Option<String>,
}

impl Accounts {
    pub fn new(
        context: Rc<Context>,
        may_take_up: Box<dyn Fn(&Identity) -> bool>,
    ) -> Result<Rc<Self>> {
        let (daemon, (known, with_unknown_keys)) =
            (DaemonLink::new(&context, "")?, Default::default());
        Ok(Rc::new(Self { context, known, may_take_up, with_unknown_keys, daemon }))
    }

    /// An account that it has already stays as it is, unless it now comes under another name too.
    pub fn add(&self, identity: Identity, access: Access) -> Result<Rc<Account>> {
        let known = self.matching(|known| known.id == identity.id).pop();
        if let Some(known) = known.filter(|_| matches!(access, Access::Found)) {
            return Ok(known);
        }
        let account = Rc::new(Account::new(self.context.clone(), identity, access)?);
        self.known.borrow_mut().push(account.clone());
        self.context.records.add_account(&account.identity.id);
        Ok(account)
    }

    pub fn matching(&self, is_wanted: impl Fn(&Identity) -> bool) -> Vec<Rc<Account>> {
        self.known.borrow().iter().filter(|it| is_wanted(&it.identity)).cloned().collect()
    }

    /// Whether `text` holds a stand-in of any of them.
    pub(super) fn has_stand_in_in(&self, text: &[u8]) -> bool {
        self.known.borrow().iter().any(|account| account.has_stand_in_in(text))
    }

    /// Whether an account of this broker has a base URL, as that of a sandbox. One who sets that
    /// means nothing to reach the broker.
    pub(super) fn is_rehearsing(&self, site: &Site) -> bool {
        !self.matching(|account| site.stands_for_origin_of(account)).is_empty()
    }

    async fn identify(&self, evidence: Option<Evidence>) -> Result<Vec<Identity>> {
        match self.daemon.identify(evidence).await {
            Err(error) if error.code == ErrorCode::BadRequest => {
                let advice =
                    "it is too old to tell whose keys a program brings; run `bearerd restart`";
                self.context.warn("the daemon", advice);
                Ok(Vec::new())
            }
            reply => reply,
        }
    }

    /// The account among those that `fits` whose keys these are.
    pub(super) async fn by_keys(
        &self,
        keys: &BroughtKeys,
        fits: impl Fn(&Identity) -> bool,
    ) -> Result<Option<Rc<Account>>> {
        let mut owners = self.matching(&fits);
        owners.retain(|account| account.owns(keys));
        if let Some(one_way_key) = owners.is_empty().then(|| keys.one_way_key()).flatten() {
            let evidence = Evidence::SealingKey(hex::encode(one_way_key.expose()));
            let found = Box::pin(self.identify(Some(evidence))).await?;
            let is_known = |it: &Identity| !self.matching(|known| known.id == it.id).is_empty();
            for identity in
                found.into_iter().filter(|it| fits(it) && (is_known(it) || (self.may_take_up)(it)))
            {
                let account = self.add(identity, Access::Found)?;
                account.confirmed.borrow_mut().push(one_way_key.clone());
                owners.push(account);
            }
        }
        Ok(only_one(owners)?.inspect(|account| account.has_brought_keys.set(true)))
    }

    /// From now on nothing is guessed at `site`, where the program has an account that we lack.
    pub(super) fn note_unknown_keys(&self, site: &Site) {
        self.with_unknown_keys.borrow_mut().insert(site.origin.clone());
    }

    /// The account at `site` that the daemon got `token` for, or whose stand-in it is.
    pub(super) async fn by_token(&self, site: &Site, token: &str) -> Result<Option<Admission>> {
        let accounts = self.matching(|account| site.serves(account));
        for account in &accounts {
            if account.is_stand_in_token(token) {
                return Ok(Some(Admission { account: account.clone(), epoch: None }));
            }
            if let Some(known) = account.admitted.known(token) {
                return Ok(Some(Admission { account: account.clone(), epoch: known.epoch }));
            }
        }
        for account in accounts {
            if let Some(known) = Box::pin(account.admitted.ask_daemon(token)).await? {
                return Ok(Some(Admission { account, epoch: known.epoch }));
            }
        }
        Ok(None)
    }

    /// The account for a caller that has proved itself, and brings `token`. It may have cached that
    /// before it was first wrapped, or long ago.
    ///
    /// `None` if the token may well be another account's. The caller is then told that it is dead,
    /// and shows its keys as it asks for a new one.
    pub(super) async fn for_proven_caller(
        &self,
        site: &Site,
        token: &str,
        is_order: bool,
    ) -> Result<Option<Rc<Account>>> {
        let account = match self.by_token(site, token).await? {
            Some(admission) => Some(admission.account),
            None if token.len() > LONGEST_TOKEN => None,
            None => Box::pin(self.for_unknown_token(site, token, is_order)).await?,
        };
        let Some(account) = account else { return Ok(None) };
        // An old token says only which account the program had then. Its file may name another now.
        let is_doubtful = is_order && !account.is_given && !account.has_brought_keys.get();
        if is_doubtful && Box::pin(account.daemon.token(None)).await?.access_token != token {
            return Ok(None);
        }
        Ok(Some(account))
    }

    async fn for_unknown_token(
        &self,
        site: &Site,
        token: &str,
        is_order: bool,
    ) -> Result<Option<Rc<Account>>> {
        let mut candidates = self.matching(|account| site.serves(account));
        if let Some(key) = site.api.key_in_token(token) {
            let has_key = |it: &Identity| it.id == account_id(&it.issuer, &it.origin, &key);
            candidates.retain(|account| has_key(&account.identity));
            return only_one(candidates);
        }
        if candidates.iter().any(|account| account.has_brought_keys.get()) {
            candidates.retain(|account| account.has_brought_keys.get());
        }
        let has_unknown_keys = self.with_unknown_keys.borrow().contains(&site.origin);
        let ([only], false) = (&candidates[..], has_unknown_keys) else { return Ok(None) };
        let is_anothers = !self.identify(Some(Evidence::Token(token.into()))).await?.is_empty();
        // A program that has logged in has our token, so this one would be of a second account.
        if is_anothers || (is_order && (!only.is_given || only.has_brought_keys.get())) {
            return Ok(None);
        }
        let is_another = |other: &Identity| site.serves(other) && other.id != only.identity.id;
        let may_be_anothers = is_order && self.identify(None).await?.iter().any(is_another);
        Ok((!may_be_anothers).then(|| only.clone()))
    }
}

/// One key can be two accounts at a site, if one of them has a base URL.
fn only_one(accounts: Vec<Rc<Account>>) -> Result<Option<Rc<Account>>> {
    let mut all = accounts.into_iter();
    let Some(first) = all.next() else { return Ok(None) };
    let Some(second) = all.find(|it| it.identity.origin != first.identity.origin) else {
        return Ok(Some(first));
    };
    let [first, second] =
        [first, second].map(|it| format!("{} at {}", it.identity.id, it.identity.origin));
    let cause =
        format!("a request was not sent, since its key is that of both {first} and {second}");
    Err(Error::new(ErrorCode::AmbiguousAccount, cause).remedy(
        "set the base URL variable to the one that you mean, or `bearerd forget` the other",
    ))
}
