//! Which accounts go by which name.
//!
//! An account that has once worked under a name stays on record until it is forgotten. That is what
//! keeps `ls` from drifting from a paper account to a real one when the keys in use change.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Identity, Result};

use super::keyring::no_keys;
use crate::store::{CredentialsDb, NameRecord};

const MAX_LISTED: usize = 20;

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
    pub unreadable: Option<Error>,
}

impl Names {
    pub async fn load(database: Rc<CredentialsDb>) -> Self {
        let records = database.names().await;
        let names =
            Self { database, claims: RefCell::default(), unreadable: records.clone().err() };
        for record in records.unwrap_or_default() {
            names.raise(record, Standing::Recorded);
        }
        names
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
            if self.unreadable.is_none() {
                self.database.add_name(record.clone()).await?;
                self.raise(record, Standing::Recorded);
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
        self.unreadable.clone().map_or(Ok(()), Err)?;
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
    let message = format!(
        "{} accounts fit: {}; ask by id, set the account's key in the environment, or drop one with \
         `bearerd forget ID`",
        records.len(),
        listed.join(", ")
    );
    Error::new(ErrorCode::AmbiguousAccount, message)
}
