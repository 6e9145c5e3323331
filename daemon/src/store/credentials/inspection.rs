//! A look at `credentials.db` from outside the daemon. It changes nothing.

use std::path::Path;

use bearerd_proto::Error;

use super::damage;
use super::record::{self, NameRecord};
use super::snapshot::Snapshot;

/// It has no `Debug`, since a login's document holds tokens.
#[derive(Default)]
pub struct Inspection {
    /// The damage, or why the file cannot be read.
    pub trouble: Option<Error>,
    pub names: Vec<NameRecord>,
    /// Each login that is not lost, with its document if that is stored here.
    pub logins: Vec<(String, Option<String>)>,
}

impl Inspection {
    pub fn of(path: &Path) -> Self {
        let snapshot = match Snapshot::read(path) {
            Ok(snapshot) => snapshot,
            Err(fault) => {
                return Self { trouble: Some(damage::unreadable(path, &fault)), ..Self::default() };
            }
        };
        let records = &snapshot.contents.records;
        let logins = record::logins(records).filter_map(|(account, value)| {
            let document = Some(value.text()?).filter(|text| !text.is_empty());
            Some((account.clone(), document.map(str::to_owned)))
        });
        Self {
            trouble: damage::describe(path, &snapshot),
            names: record::names(records).cloned().collect(),
            logins: logins.collect(),
        }
    }
}
