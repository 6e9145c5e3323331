//! `token.db`: a row for each credential, read once at the start and mirrored in memory.
//!
//! It is disposable: deleted or damaged, it is rebuilt with a warning. On Windows another program
//! keeps a `tokens` table in the same file, so only our own table is touched, and not
//! `user_version`.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, io};

use bearerd_proto::{Error, ErrorCode, Result};
use rusqlite::{Connection, params};
use tracing::warn;

use super::database::{Database, DatabaseFile, Fault};
use super::token_file::TokenFile;

/// What is cached of one credential.
#[derive(Clone)]
pub struct Row {
    pub id: String,
    /// `SHA256(appkey):market`. Look-ups go by id, which leaves the market out.
    pub key: String,
    pub issuer: String,
    pub origin: String,
    /// An account's token and its end, encrypted. A login keeps those in its document.
    pub sealed: Option<Vec<u8>>,
    /// Cool-downs, as JSON.
    pub limits: String,
}

pub struct TokenCache {
    database: Database<TokenFile>,
    rows: RefCell<HashMap<String, Row>>,
    on_disk: Cell<bool>,
    warning: RefCell<Option<Error>>,
}

/// What became of the file before a job could be done.
enum Found {
    Intact,
    Missing,
    Damaged,
}

impl TokenCache {
    pub async fn load(path: &Path) -> io::Result<Self> {
        let database = Database::new(path, TokenFile::new(path))?;
        let read = |file: &mut TokenFile| match file.exists()? {
            true => repairing(file, read_rows).or_else(|fault| {
                // Tokens that cannot be read are issued anew, which some brokers ration.
                let rows = file.open_without_space().and_then(|mut open| read_rows(&mut open));
                Ok((rows.map_err(|_| fault)?, Found::Intact))
            }),
            false => Ok((Vec::new(), Found::Missing)),
        };
        let loaded = database.run(read).await;
        let (rows, warning) = Default::default();
        let cache = Self { database, rows, on_disk: Cell::new(false), warning };
        match loaded {
            Ok((rows, found)) => {
                cache.rows.replace(rows.into_iter().map(|row| (row.id.clone(), row)).collect());
                cache.note(&found);
                cache.on_disk.set(!matches!(found, Found::Missing));
            }
            Err(fault) => {
                cache.warn(&format!("could not be read ({fault}), so tokens are issued anew"))
            }
        }
        Ok(cache)
    }

    pub fn row(&self, id: &str) -> Option<Row> {
        self.rows.borrow().get(id).cloned()
    }

    pub async fn save(&self, row: Row) -> Result<()> {
        self.rows.borrow_mut().insert(row.id.clone(), row.clone());
        self.change(move |connection| write_rows(connection, std::slice::from_ref(&row))).await
    }

    pub fn ids_of_issuer(&self, issuer: &str) -> HashSet<String> {
        let rows = self.rows.borrow();
        rows.values().filter(|row| row.issuer == issuer).map(|row| row.id.clone()).collect()
    }

    pub async fn remove(&self, ids: HashSet<String>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.rows.borrow_mut().retain(|id, _| !ids.contains(id));
        self.change(move |connection| delete_rows(connection, &ids)).await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    pub fn warning(&self) -> Option<Error> {
        self.warning.borrow().clone()
    }

    async fn change(
        &self,
        job: impl Fn(&mut Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let unwritable = |fault| self.database.unwritable(&fault);
        let ((), found) =
            self.database.run(move |file| repairing(file, job)).await.map_err(unwritable)?;
        if self.note(&found) {
            let rows: Vec<_> = self.rows.borrow().values().cloned().collect();
            let rebuild = move |file: &mut TokenFile| Ok(write_rows(file.connection()?, &rows)?);
            self.database.run(rebuild).await.map_err(unwritable)?;
        }
        self.on_disk.set(true);
        Ok(())
    }

    /// Returns whether rows were lost.
    fn note(&self, found: &Found) -> bool {
        match found {
            Found::Damaged => {
                self.warn("was damaged, and is now beside a new one as token.db.damaged")
            }
            Found::Missing if self.on_disk.get() => self.warn("was deleted, and has been rebuilt"),
            _ => return false,
        }
        true
    }

    fn warn(&self, what: &str) {
        let cause = format!("the token cache {} {what}", self.database.path.display());
        let warning = Error::new(ErrorCode::StoreUnreadable, cause)
            .remedy("check the disk, then run `bearerd restart` to clear this warning");
        warn!("{warning}");
        self.warning.replace(Some(warning));
    }
}

/// Runs `job`, on a new file if the old one is damaged.
fn repairing<T>(
    file: &mut TokenFile,
    job: impl Fn(&mut Connection) -> rusqlite::Result<T>,
) -> Result<(T, Found), Fault> {
    let found = if file.exists()? { Found::Intact } else { Found::Missing };
    match file.connection().and_then(|connection| Ok(job(connection)?)) {
        Err(fault) if fault.is_corruption() => {
            file.close();
            fs::rename(&file.path, file.path.with_extension("db.damaged"))?;
            Ok((job(file.connection()?)?, Found::Damaged))
        }
        outcome => Ok((outcome?, found)),
    }
}

fn read_rows(connection: &mut Connection) -> rusqlite::Result<Vec<Row>> {
    let mut query =
        connection.prepare("SELECT id, key, issuer, origin, sealed, limits FROM bearerd_tokens")?;
    let rows = query.query_map([], |row| Ok(<(_, _, _, _, _, _)>::try_from(row).ok()))?;
    let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
    // A row of the wrong types is one more row that will not open.
    let row =
        |(id, key, issuer, origin, sealed, limits)| Row { id, key, issuer, origin, sealed, limits };
    Ok(rows.into_iter().flatten().map(row).collect())
}

fn write_rows(connection: &mut Connection, rows: &[Row]) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for Row { id, key, issuer, origin, sealed, limits } in rows {
        transaction.execute(
            "INSERT OR REPLACE INTO bearerd_tokens (id, key, issuer, origin, sealed, limits)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![id, key, issuer, origin, sealed, limits],
        )?;
    }
    transaction.commit()
}

fn delete_rows(connection: &mut Connection, ids: &HashSet<String>) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for id in ids {
        transaction.execute("DELETE FROM bearerd_tokens WHERE id = ?1", [id])?;
    }
    transaction.commit()
}
