//! Which accounts go by which name.
//!
//! An account that has once worked under a name stays on record until it is forgotten. That is what
//! keeps `ls` from drifting from a paper account to a real one when the keys in use change.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Identity, Result};

use super::keyring::{LEND_KEYS, no_keys};
use crate::store::{CredentialsDb, NameRecord};

const MAX_LISTED: usize = 20;
const READ_RETRY: Duration = Duration::from_secs(2);

/// How far an account has come under a name, from first to last.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// The daemon has a secret under this name, which has not got a token yet.
    Lent,
    /// It has worked, but the disk has not taken the record yet.
    Worked,
    /// It is in `credentials.db`.
    Recorded,
}

struct NamedAccount {
    record: NameRecord,
    stage: Stage,
}

pub struct Names {
    database: Rc<CredentialsDb>,
    /// By name.
    accounts: RefCell<HashMap<String, Vec<NamedAccount>>>,
    /// Without the record, no name can be trusted to mean what it did.
    unreadable: RefCell<Option<Error>>,
}

impl Names {
    pub async fn load(database: Rc<CredentialsDb>) -> Rc<Self> {
        let (accounts, unreadable) = Default::default();
        let names = Rc::new(Self { database, accounts, unreadable });
        if !names.read().await {
            tokio::task::spawn_local(names.clone().keep_trying());
        }
        names
    }

    /// Takes in the record, and then the names that were added without it. Returns whether it could.
    async fn read(&self) -> bool {
        let records = self.database.names().await;
        self.unreadable.replace(records.as_ref().err().cloned());
        let Ok(records) = records else { return false };
        let since = self.accounts.take().into_values().flatten();
        records.into_iter().for_each(|record| self.advance(record, Stage::Recorded));
        since.for_each(|account| self.advance(account.record, account.stage));
        true
    }

    /// A fault of the disk may pass, and names must then work again without a restart.
    async fn keep_trying(self: Rc<Self>) {
        loop {
            tokio::time::sleep(READ_RETRY).await;
            if self.read().await && self.record_the_worked().await.is_ok() {
                return;
            }
        }
    }

    async fn record_the_worked(&self) -> Result<()> {
        let next = || {
            let accounts = self.accounts.borrow();
            let worked = accounts.values().flatten().find(|account| account.stage == Stage::Worked);
            worked.map(|account| account.record.clone())
        };
        while let Some(record) = next() {
            self.store(record).await?;
        }
        Ok(())
    }

    async fn store(&self, record: NameRecord) -> Result<()> {
        self.database.add_name(record.clone()).await?;
        self.advance(record, Stage::Recorded);
        Ok(())
    }

    /// Why no name can be resolved, if none can.
    pub fn unreadable(&self) -> Option<Error> {
        self.unreadable.borrow().clone()
    }

    /// Notes that the account in `record` has reached `stage`. It never goes back.
    fn advance(&self, record: NameRecord, stage: Stage) {
        let mut accounts = self.accounts.borrow_mut();
        let accounts = accounts.entry(record.name.clone()).or_default();
        match accounts.iter_mut().find(|account| account.record.id == record.id) {
            Some(account) if account.record != record => {
                // Its label has changed, so what is on disk no longer counts.
                let worked = if account.stage > Stage::Lent { Stage::Worked } else { stage };
                *account = NamedAccount { record, stage: worked };
            }
            Some(account) if account.stage < stage => account.stage = stage,
            Some(_) => {}
            None => accounts.push(NamedAccount { record, stage }),
        }
    }

    /// The daemon now has keys for `identity`, under `name`.
    pub fn add(&self, name: &str, identity: &Identity) {
        self.advance(record_of(name.into(), identity), Stage::Lent);
    }

    pub fn is_recorded(&self, name: &str, id: &str) -> bool {
        let recorded =
            |account: &NamedAccount| account.record.id == id && account.stage == Stage::Recorded;
        self.accounts.borrow().get(name).is_some_and(|accounts| accounts.iter().any(recorded))
    }

    /// The account has worked under these names.
    pub async fn record(&self, names: BTreeSet<String>, identity: &Identity) -> Result<()> {
        for name in names.into_iter().filter(|name| !self.is_recorded(name, &identity.id)) {
            let record = record_of(name, identity);
            self.advance(record.clone(), Stage::Worked);
            if self.unreadable().is_none() {
                self.store(record).await?;
            }
        }
        Ok(())
    }

    pub async fn forget(&self, id: &str) -> Result<()> {
        self.database.remove_names(id.into()).await?;
        self.accounts.borrow_mut().retain(|_, accounts| {
            accounts.retain(|account| account.record.id != id);
            !accounts.is_empty()
        });
        Ok(())
    }

    /// The id of the one account with `name`, or with any name if that is `None`. An account that
    /// never worked, and that `is_unusable`, counts only if there is no other.
    pub fn resolve(
        &self,
        name: Option<&str>,
        is_unusable: impl Fn(&str) -> bool,
    ) -> Result<String> {
        self.unreadable().map_or(Ok(()), Err)?;
        let all = self.accounts.borrow();
        let accounts: Vec<&NamedAccount> = match name {
            Some(name) => all.get(name).into_iter().flatten().collect(),
            None => all.values().flatten().collect(),
        };
        if let [only] = accounts[..] {
            return Ok(only.record.id.clone());
        }
        let counted = accounts
            .iter()
            .filter(|account| account.stage > Stage::Lent || !is_unusable(&account.record.id));
        let fitting: BTreeMap<_, _> =
            counted.map(|account| (&account.record.id, &account.record)).collect();
        match fitting.into_values().collect::<Vec<_>>()[..] {
            [] => accounts
                .last()
                .map(|account| account.record.id.clone())
                .ok_or_else(|| unknown(all.keys())),
            [only] => Ok(only.id.clone()),
            ref several => Err(ambiguous(several)),
        }
    }

    /// Every name of every account, by id.
    pub fn by_account(&self) -> BTreeMap<String, Vec<NameRecord>> {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for NamedAccount { record, .. } in self.accounts.borrow().values().flatten() {
            by_id.entry(record.id.clone()).or_default().push(record.clone());
        }
        by_id
    }
}

fn record_of(name: String, identity: &Identity) -> NameRecord {
    let Identity { id, origin, market, .. } = identity.clone();
    NameRecord { name, id, origin, market }
}

/// What was asked for is not repeated: it may be a secret in the wrong place.
fn unknown<'a>(names: impl Iterator<Item = &'a String>) -> Error {
    let names: BTreeSet<_> = names.map(String::as_str).collect();
    if names.is_empty() {
        return no_keys();
    }
    let listed: Vec<_> = names.into_iter().take(MAX_LISTED).collect();
    no_keys().remedy(format!("{LEND_KEYS}, or use a name that it knows: {}", listed.join(", ")))
}

fn ambiguous(records: &[&NameRecord]) -> Error {
    let describe = |record: &&NameRecord| {
        let labels: Vec<_> =
            [Some(&*record.name), record.market.as_deref()].into_iter().flatten().collect();
        format!("{} ({})", record.id, labels.join(", "))
    };
    let listed: Vec<_> = records.iter().take(MAX_LISTED).map(describe).collect();
    let cause = format!("{} accounts fit: {}", records.len(), listed.join(", "));
    Error::new(ErrorCode::AmbiguousAccount, cause).remedy(
        "ask by id, or set the account's key in the environment (a client library with \
         BEARERD_SOCKET must ask by id); `bearerd forget ID` drops one that you no longer use",
    )
}
