//! What the daemon can ask of `credentials.db`. Each request runs on the file's own thread.

use std::io;
use std::path::Path;

use bearerd_proto::{Error, Result};

use super::damage;
use super::file::{CredentialsFile, Warning};
use super::record::{Change, Key, NameRecord, Records, Value, logins, names};
use crate::store::database::Database;

pub struct CredentialsDb {
    database: Database<CredentialsFile>,
    warning: Warning,
}

impl CredentialsDb {
    pub fn new(path: &Path) -> io::Result<Self> {
        let warning = Warning::default();
        let database = Database::new(path, CredentialsFile::new(path, warning.clone()))?;
        Ok(Self { database, warning })
    }

    pub async fn names(&self) -> Result<Vec<NameRecord>> {
        self.read(|records| names(records).cloned().collect()).await
    }

    pub async fn add_name(&self, new: NameRecord) -> Result<()> {
        self.write(move |records| {
            let mut changes = removals(records, |old| (&old.name, &old.id) == (&new.name, &new.id));
            changes.push((Key::Name(new), Some(Value::EMPTY)));
            changes
        })
        .await
    }

    pub async fn remove_names(&self, id: String) -> Result<()> {
        self.write(move |records| removals(records, |record| record.id == id)).await
    }

    /// Every login that is stored, here or elsewhere, and those that damage has cost.
    pub async fn logins(&self) -> Result<Vec<String>> {
        self.read(|records| logins(records).map(|(account, _)| account.clone()).collect()).await
    }

    pub async fn login(&self, account: String) -> Result<Option<String>> {
        Ok(self.load(Key::Login(account)).await?.filter(|document| !document.is_empty()))
    }

    pub async fn save_login(&self, account: String, document: Option<String>) -> Result<()> {
        self.save(Key::Login(account), document).await
    }

    /// Notes a login that is stored elsewhere. A document that it had here before is kept.
    pub async fn list_login(&self, account: String) -> Result<()> {
        let key = Key::Login(account);
        self.write(|records| match records.contains_key(&key) {
            true => Vec::new(),
            false => vec![(key, Some(Value::EMPTY))],
        })
        .await
    }

    /// Reads and verifies the whole file again, which brings [`Self::warning`] up to date.
    pub async fn check(&self) {
        let _ = self.database.run(CredentialsFile::check).await;
    }

    /// Damage that has been found in the file, for `status`.
    pub fn warning(&self) -> Option<Error> {
        self.warning.get()
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    pub(super) async fn load(&self, key: Key) -> Result<Option<String>> {
        let (value, key) = self.read(|records| (records.get(&key).cloned(), key)).await?;
        match value {
            None => Ok(None),
            Some(Value::Text(text)) => Ok(Some(text)),
            Some(Value::Lost) => Err(damage::records_lost(&self.database.path, &[&key])),
        }
    }

    pub(super) async fn save(&self, key: Key, text: Option<String>) -> Result<()> {
        self.write(|records| match text.is_some() || records.contains_key(&key) {
            true => vec![(key, text.map(Value::Text))],
            false => Vec::new(),
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Records) -> T + Send + 'static,
    ) -> Result<T> {
        let read = self.database.run(|file| file.records().map(query)).await;
        read.map_err(|fault| damage::unreadable(&self.database.path, &fault))
    }

    async fn write(
        &self,
        plan: impl FnOnce(&Records) -> Vec<Change> + Send + 'static,
    ) -> Result<()> {
        let written = self.database.run(|file| {
            let changes = plan(file.records()?);
            if changes.is_empty() { Ok(()) } else { file.save(changes) }
        });
        written.await.map_err(|fault| match fault.is_the_disks() {
            true => self.database.unwritable(&fault),
            false => damage::unreadable(&self.database.path, &fault),
        })
    }
}

fn removals(records: &Records, is_chosen: impl Fn(&NameRecord) -> bool) -> Vec<Change> {
    let chosen = names(records).filter(|record| is_chosen(record));
    chosen.map(|record| (Key::Name(record.clone()), None)).collect()
}
