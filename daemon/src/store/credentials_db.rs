//! `credentials.db`: what cannot be rebuilt. It is never reset, and is refused if newer
//! than we are.

use std::io;
use std::path::Path;

use bearerd_proto::{Error, ErrorCode, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::database::{Database, Fault};

/// Step N takes the file from `user_version` N to N + 1. A released step never changes.
const MIGRATIONS: [&str; 3] = [
    "CREATE TABLE names (
    name TEXT NOT NULL, id TEXT NOT NULL, origin TEXT NOT NULL, market TEXT, PRIMARY KEY (name, id)
)",
    "CREATE TABLE logins (account TEXT PRIMARY KEY, document TEXT)",
    "CREATE TABLE slots (name TEXT PRIMARY KEY, text TEXT NOT NULL)",
];

/// An account that has worked under a name.
#[derive(Clone, PartialEq)]
pub struct NameRecord {
    pub name: String,
    pub id: String,
    pub origin: String,
    pub market: Option<String>,
}

pub struct CredentialsDb(Database);

impl CredentialsDb {
    pub fn new(path: &Path) -> io::Result<Self> {
        Database::new(path, migrate).map(Self)
    }

    pub async fn names(&self) -> Result<Vec<NameRecord>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT name, id, origin, market FROM names")?;
            let records = query.query_map([], |row| {
                let (name, id, origin, market) = row.try_into()?;
                Ok(NameRecord { name, id, origin, market })
            });
            records?.collect()
        })
        .await
    }

    pub async fn add_name(&self, record: NameRecord) -> Result<()> {
        self.write(move |connection| {
            let NameRecord { name, id, origin, market } = record;
            let insert =
                "INSERT OR REPLACE INTO names (name, id, origin, market) VALUES (?1, ?2, ?3, ?4)";
            connection.execute(insert, params![name, id, origin, market])
        })
        .await
    }

    pub async fn remove_names(&self, id: String) -> Result<()> {
        self.write(move |connection| connection.execute("DELETE FROM names WHERE id = ?1", [id]))
            .await
    }

    /// Every login that is stored, here or elsewhere.
    pub async fn logins(&self) -> Result<Vec<String>> {
        self.read(|connection| {
            connection
                .prepare("SELECT account FROM logins")?
                .query_map([], |row| row.get(0))?
                .collect()
        })
        .await
    }

    pub async fn login(&self, account: String) -> Result<Option<String>> {
        let select = "SELECT document FROM logins WHERE account = ?1";
        self.read(|connection| {
            connection
                .query_row(select, [account], |row| row.get(0))
                .optional()
                .map(Option::flatten)
        })
        .await
    }

    pub async fn save_login(&self, account: String, document: Option<String>) -> Result<()> {
        self.write(|connection| match document {
            Some(document) => connection.execute(
                "INSERT OR REPLACE INTO logins (account, document) VALUES (?1, ?2)",
                [account, document],
            ),
            None => connection.execute("DELETE FROM logins WHERE account = ?1", [account]),
        })
        .await
    }

    /// Notes a login that is stored elsewhere. A document that it had here before is kept.
    pub async fn list_login(&self, account: String) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO logins (account) VALUES (?1)";
        self.write(|connection| connection.execute(insert, [account])).await
    }

    /// Damage that has been found in the file, for `status`.
    pub fn warning(&self) -> Option<String> {
        None
    }

    pub async fn close(&self) {
        self.0.close().await;
    }

    /// Reading makes no file.
    pub(super) async fn read<T: Default + Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let read = self.0.run(|file| match file.exists()? {
            true => Ok(query(file.connection()?)?),
            false => Ok(T::default()),
        });
        read.await.map_err(|fault| self.unreadable(&fault))
    }

    pub(super) async fn write(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<usize> + Send + 'static,
    ) -> Result<()> {
        match self.0.run(|file| Ok(change(file.connection()?)?)).await {
            Ok(_) => Ok(()),
            Err(Fault::Newer) => Err(self.unreadable(&Fault::Newer)),
            Err(fault) => Err(self.0.unwritable(&fault)),
        }
    }

    fn unreadable(&self, fault: &Fault) -> Error {
        let remedy = match fault {
            Fault::Newer => "upgrade bearerd",
            _ if fault.is_the_disks() => "check the disk's space and the file's owner",
            _ => "restore it or move it away, and restart the daemon",
        };
        let path = self.0.path.display();
        let message = format!("cannot read {path}: {fault}; it was left as it is: {remedy}");
        Error::new(ErrorCode::StoreUnreadable, message)
    }
}

fn migrate(connection: &mut Connection) -> Result<(), Fault> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let steps = MIGRATIONS.get(version as usize..).ok_or(Fault::Newer)?;
    for (step, next) in steps.iter().zip(version + 1..) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}
