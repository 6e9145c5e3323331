//! Which accounts go by which name.
//!
//! An account that has once worked under a name stays on record until it is forgotten. That is what
//! keeps `ls` from drifting from a paper account to a real one when the keys in use change.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Identity, Result};

use super::keyring::no_keys;
use crate::store::{CredentialsDb, NameRecord};

const MAX_LISTED: usize = 20;
const READ_RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Standing {
    Held,
    /// It has worked, but the disk has not taken the record yet.
    Worked,
    Recorded,
}

struct Claim {
    record: NameRecord,
    standing: Standing,
}

pub struct Names {
    database: Rc<CredentialsDb>,
    claims: RefCell<HashMap<String, Vec<Claim>>>,
    /// Without the record, no name can be trusted to mean what it did.
    unreadable: RefCell<Option<Error>>,
}

impl Names {
    pub async fn load(database: Rc<CredentialsDb>) -> Rc<Self> {
        let (claims, unreadable) = Default::default();
        let names = Rc::new(Self { database, claims, unreadable });
        if !names.read().await {
            tokio::task::spawn_local(names.clone().keep_trying());
        }
        names
    }

    /// Takes in the record, and then what has been claimed without it. Returns whether it could.
    async fn read(&self) -> bool {
        let records = self.database.names().await;
        self.unreadable.replace(records.as_ref().err().cloned());
        let Ok(records) = records else { return false };
        let since = self.claims.take().into_values().flatten();
        records.into_iter().for_each(|record| self.raise(record, Standing::Recorded));
        since.for_each(|claim| self.raise(claim.record, claim.standing));
        true
    }

    /// SQLite cannot even read while the disk is full, and that must not last until a restart.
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
            let claims = self.claims.borrow();
            let worked = claims.values().flatten().find(|claim| claim.standing == Standing::Worked);
            worked.map(|claim| claim.record.clone())
        };
        while let Some(record) = next() {
            self.store(record).await?;
        }
        Ok(())
    }

    async fn store(&self, record: NameRecord) -> Result<()> {
        self.database.add_name(record.clone()).await?;
        self.raise(record, Standing::Recorded);
        Ok(())
    }

    /// Why no name can be resolved, if none can.
    pub fn unreadable(&self) -> Option<Error> {
        self.unreadable.borrow().clone()
    }

    fn raise(&self, record: NameRecord, standing: Standing) {
        let mut claims = self.claims.borrow_mut();
        let claims = claims.entry(record.name.clone()).or_default();
        match claims.iter_mut().find(|claim| claim.record.id == record.id) {
            Some(claim) if claim.record != record => {
                // Its label has changed, so what is on disk no longer counts.
                let worked =
                    if claim.standing > Standing::Held { Standing::Worked } else { standing };
                *claim = Claim { record, standing: worked };
            }
            Some(claim) if claim.standing < standing => claim.standing = standing,
            Some(_) => {}
            None => claims.push(Claim { record, standing }),
        }
    }

    /// The daemon now has keys for `identity`, under `name`.
    pub fn hold(&self, name: &str, identity: &Identity) {
        self.raise(record_of(name.into(), identity), Standing::Held);
    }

    pub fn is_recorded(&self, name: &str, id: &str) -> bool {
        let recorded =
            |claim: &Claim| claim.record.id == id && claim.standing == Standing::Recorded;
        self.claims.borrow().get(name).is_some_and(|claims| claims.iter().any(recorded))
    }

    /// The account has worked under these names.
    pub async fn record(&self, names: BTreeSet<String>, identity: &Identity) -> Result<()> {
        for name in names.into_iter().filter(|name| !self.is_recorded(name, &identity.id)) {
            let record = record_of(name, identity);
            self.raise(record.clone(), Standing::Worked);
            if self.unreadable().is_none() {
                self.store(record).await?;
            }
        }
        Ok(())
    }

    pub async fn forget(&self, id: &str) -> Result<()> {
        self.database.remove_names(id.into()).await?;
        self.claims.borrow_mut().retain(|_, claims| {
            claims.retain(|claim| claim.record.id != id);
            !claims.is_empty()
        });
        Ok(())
    }

    /// The id of the one account with `name`, or with any name if that is `None`. An account that
    /// never worked, and that `is_out`, counts only if there is no other.
    pub fn resolve(&self, name: Option<&str>, is_out: impl Fn(&str) -> bool) -> Result<String> {
        self.unreadable().map_or(Ok(()), Err)?;
        let all = self.claims.borrow();
        let claims: Vec<&Claim> = match name {
            Some(name) => all.get(name).into_iter().flatten().collect(),
            None => all.values().flatten().collect(),
        };
        if let [only] = claims[..] {
            return Ok(only.record.id.clone());
        }
        let counted = claims
            .iter()
            .filter(|claim| claim.standing > Standing::Held || !is_out(&claim.record.id));
        let fitting: BTreeMap<_, _> =
            counted.map(|claim| (&claim.record.id, &claim.record)).collect();
        match fitting.into_values().collect::<Vec<_>>()[..] {
            [] => claims
                .last()
                .map(|claim| claim.record.id.clone())
                .ok_or_else(|| unknown(all.keys())),
            [only] => Ok(only.id.clone()),
            ref several => Err(ambiguous(several)),
        }
    }

    /// Every name of every account, by id.
    pub fn by_account(&self) -> BTreeMap<String, Vec<NameRecord>> {
        let mut accounts = BTreeMap::<_, Vec<_>>::new();
        for Claim { record, .. } in self.claims.borrow().values().flatten() {
            accounts.entry(record.id.clone()).or_default().push(record.clone());
        }
        accounts
    }
}

fn record_of(name: String, identity: &Identity) -> NameRecord {
    let Identity { id, origin, market, .. } = identity.clone();
    NameRecord { name, id, origin, market }
}

/// What was asked for is not repeated: it may be a secret in the wrong place.
fn unknown<'a>(names: impl Iterator<Item = &'a String>) -> Error {
    let names: BTreeSet<_> = names.map(String::as_str).collect();
    let mut error = no_keys();
    if !names.is_empty() {
        let listed: Vec<_> = names.into_iter().take(MAX_LISTED).collect();
        error.message =
            format!("{}, or use a name that it knows: {}", error.message, listed.join(", "));
    }
    error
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
        "ask by id, set the account's key in the environment, or drop one with \
                 `bearerd forget ID`",
    )
}
