//! The accounts of a run, and which of them a request is for.
//!
//! Keys are the best evidence, then a token that the daemon knows. Only a caller that has proved
//! itself with the proxy's password is served on less.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Evidence, Identity, Result, account_id};

use super::account::{Access, Account};
use super::admitted_tokens::LONGEST_TOKEN;
use super::context::Context;
use super::daemon_link::DaemonLink;
use super::keys::BroughtKeys;
use crate::issuer::Site;

pub struct Accounts {
    pub context: Rc<Context>,
    known: RefCell<Vec<Rc<Account>>>,
    /// Whether the program may also use those of the daemon's accounts that it can name by their
    /// keys or a token.
    is_open: bool,
    daemon: Rc<DaemonLink>,
}

/// The account that a token admits a call to.
pub struct Admission {
    pub account: Rc<Account>,
    /// If the token is all that the caller has shown, its epoch: a revocation then ends the call.
    pub epoch: Option<String>,
}

impl Accounts {
    pub fn new(context: Rc<Context>, is_open: bool) -> Result<Rc<Self>> {
        let daemon = DaemonLink::new(&context, "")?;
        Ok(Rc::new(Self { context, known: RefCell::default(), is_open, daemon }))
    }

    /// An account that it has already stays as it is, unless it now comes under another name too.
    pub fn add(&self, identity: Identity, access: Access) -> Result<Rc<Account>> {
        let known = self.matching(|known| known.id == identity.id).pop();
        if let Some(known) = known.filter(|_| matches!(access, Access::Found)) {
            return Ok(known);
        }
        let account = Rc::new(Account::new(self.context.clone(), identity, access)?);
        self.known.borrow_mut().push(account.clone());
        Ok(account)
    }

    pub fn matching(&self, is_wanted: impl Fn(&Identity) -> bool) -> Vec<Rc<Account>> {
        self.known.borrow().iter().filter(|it| is_wanted(&it.identity)).cloned().collect()
    }

    /// The account among those that `fits` whose keys these are.
    pub(super) async fn by_keys(
        &self,
        keys: &BroughtKeys,
        fits: impl Fn(&Identity) -> bool,
    ) -> Result<Option<Rc<Account>>> {
        let mut owner = self.matching(&fits).into_iter().find(|account| account.owns(keys));
        if let Some(one_way_key) = owner.is_none().then(|| keys.one_way_key()).flatten() {
            let evidence = Evidence::SealingKey(hex::encode(one_way_key.expose()));
            let found = Box::pin(self.daemon.identify(Some(evidence))).await?;
            owner = self.take_up(found.into_iter().find(fits))?;
            if let Some(account) = &owner {
                account.confirmed.borrow_mut().push(one_way_key);
            }
        }
        Ok(owner.inspect(|account| {
            account.is_chosen.set(true);
            account.has_brought_keys.set(true);
        }))
    }

    /// The account at `site` that the daemon got `token` for.
    pub(super) async fn by_token(&self, site: &Site, token: &str) -> Result<Option<Admission>> {
        let accounts = self.matching(|account| site.serves(account));
        for account in &accounts {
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
        match self.by_token(site, token).await? {
            Some(admission) => Ok(Some(admission.account)),
            None if token.len() > LONGEST_TOKEN => Ok(None),
            None => Box::pin(self.for_unknown_token(site, token, is_order)).await,
        }
    }

    async fn for_unknown_token(
        &self,
        site: &Site,
        token: &str,
        is_order: bool,
    ) -> Result<Option<Rc<Account>>> {
        let is_here = |account: &Identity| site.serves(account);
        let owners = self.daemon.identify(Some(Evidence::Token(token.into()))).await?;
        if !owners.is_empty() {
            return self.take_up(owners.into_iter().find(is_here));
        }
        let mut of_daemon = self.daemon.identify(None).await?;
        of_daemon.retain(is_here);
        let mut candidates = self.matching(is_here);
        if let Some(key) = site.api.key_in_token(token) {
            let mut all = candidates.iter().map(|it| it.identity.clone()).chain(of_daemon);
            return self.take_up(all.find(|it| it.id == account_id(&it.issuer, &it.origin, &key)));
        }
        if candidates.iter().any(|account| account.has_brought_keys.get()) {
            candidates.retain(|account| account.has_brought_keys.get());
        }
        let [only] = &candidates[..] else { return Ok(None) };
        let has_no_other = of_daemon.iter().all(|other| other.id == only.identity.id);
        let is_sure = only.has_brought_keys.get() || (only.is_chosen.get() && has_no_other);
        Ok((is_sure || !is_order).then(|| only.clone()))
    }

    /// One of the daemon's accounts, if the program may use it.
    fn take_up(&self, identity: Option<Identity>) -> Result<Option<Rc<Account>>> {
        let may_use =
            |it: &Identity| self.is_open || !self.matching(|own| own.id == it.id).is_empty();
        identity.filter(may_use).map(|identity| self.add(identity, Access::Found)).transpose()
    }
}
