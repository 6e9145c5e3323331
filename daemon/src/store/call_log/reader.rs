//! Reads `calls.db` a page at a time, so that a slow reader never holds up the daemon's writes.

use std::path::PathBuf;

use bearerd_proto::{Error, ErrorCode, Paths, Result, is_account_id};
use rusqlite::{Connection, OptionalExtension, Row, named_params};

use super::format::{self, Loss};
use crate::clock::Millis;
use crate::store::database::{Fault, LOCKED_LIMIT, open_read_only, wal_of};

const PAGE_ROWS: i64 = 1000;

/// Which calls are wanted.
pub struct CallFilter {
    pub only_orders: bool,
    /// A name or an id.
    pub account: Option<String>,
    pub since: Millis,
    /// Not included.
    pub until: Millis,
}

/// A place in the order of time: a time and a revision.
pub type Position = (Millis, i64);

/// One row. See [`CallRecord`](bearerd_proto::CallRecord) for its fields.
pub struct LoggedCall {
    pub revision: i64,
    /// It stays the same when the row changes.
    pub id: String,
    pub time: Millis,
    pub program: String,
    pub pid: Option<u32>,
    pub account: String,
    pub account_id: String,
    pub call: String,
    pub kind: String,
    pub outcome: String,
    pub duration: Option<u32>,
    pub count: u32,
}

pub struct CallReader {
    path: PathBuf,
    filter: CallFilter,
}

impl CallFilter {
    /// A query for the wanted rows from the time `:from` on. It names its index, so that it fails
    /// rather than reads the whole log.
    fn in_order_of_time(&self, rest: &str) -> String {
        let rows = if self.only_orders { "orders" } else { "calls" };
        let column = self.account_column().unwrap_or("time");
        self.query(&format!("INDEXED BY {rows}_by_{column}"), rest)
    }

    fn query(&self, access: &str, rest: &str) -> String {
        let kind = if self.only_orders { "kind <> 'read'" } else { "1" };
        let account = self
            .account_column()
            .map_or(":account IS NULL".into(), |it| format!("{it} = :account"));
        format!(
            "SELECT * FROM calls {access}
             WHERE {kind} AND {account} AND time >= :from AND time < :until {rest}"
        )
    }

    fn account_column(&self) -> Option<&'static str> {
        self.account.as_deref().map(|it| if is_account_id(it) { "account_id" } else { "account" })
    }

    fn latest(&self) -> String {
        self.in_order_of_time("ORDER BY time DESC, revision DESC LIMIT 1 OFFSET :place")
    }

    fn page(&self) -> String {
        self.in_order_of_time(&format!(
            "AND (time > :from OR revision > :place) ORDER BY time, revision LIMIT {PAGE_ROWS}"
        ))
    }
}

impl CallReader {
    pub fn new(paths: &Paths, filter: CallFilter) -> Self {
        Self { path: format::path_of(paths), filter }
    }

    /// The place before the first wanted row.
    pub fn beginning(&self) -> Position {
        (self.filter.since, 0)
    }

    /// The place before the latest `count` rows, if there are more than those.
    pub fn before_latest(&self, count: u32) -> Result<Option<Position>> {
        let rows = self.rows(&self.filter.latest(), (self.filter.since, count.into()))?;
        Ok(rows.first().map(|row| (row.time, row.revision)))
    }

    /// The next rows in the order of time. There are none at the end.
    pub fn page_after(&self, position: Position) -> Result<Vec<LoggedCall>> {
        self.rows(&self.filter.page(), position)
    }

    /// The revision of the latest change.
    pub fn revision(&self) -> Result<i64> {
        let query = "SELECT revision FROM calls ORDER BY revision DESC LIMIT 1";
        self.read(|log| Ok(log.query_row(query, [], |row| row.get(0)).optional()?.unwrap_or(0)))
    }

    /// The next rows that were added or changed after `revision`.
    pub fn changes_after(&self, revision: i64) -> Result<Vec<LoggedCall>> {
        let rest = format!("AND revision > :place ORDER BY revision LIMIT {PAGE_ROWS}");
        self.rows(&self.filter.query("NOT INDEXED", &rest), (self.filter.since, revision))
    }

    /// The losses that the wanted time may suffer from.
    pub fn losses(&self) -> Result<Vec<Loss>> {
        let query =
            "SELECT what, sum(count), max(until) FROM losses WHERE until >= ?1 GROUP BY what";
        let loss =
            |row: &Row| Ok(Loss { what: row.get(0)?, count: row.get(1)?, until: row.get(2)? });
        self.read(|log| log.prepare(query)?.query_map([self.filter.since], loss)?.collect())
    }

    fn rows(&self, query: &str, (from, place): Position) -> Result<Vec<LoggedCall>> {
        let CallFilter { account, until, .. } = &self.filter;
        let values =
            named_params! { ":account": account, ":from": from, ":until": until, ":place": place };
        self.read(|log| log.prepare(query)?.query_map(values, logged_call)?.collect())
    }

    /// A log that nobody has written to is empty.
    fn read<T: Default>(&self, job: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let read = |with_wal| -> Result<T, Fault> {
            if !self.path.try_exists()? {
                return Ok(T::default());
            }
            let connection = open_read_only(&self.path, with_wal)?;
            connection.busy_timeout(LOCKED_LIMIT)?;
            Ok(if format::is_set_up(&connection)? { job(&connection)? } else { T::default() })
        };
        let has_no_wal = || !wal_of(&self.path).metadata().is_ok_and(|wal| wal.len() > 0);
        // On a full or read-only disk, SQLite cannot make the WAL's index.
        let outcome = read(true).or_else(|it| if has_no_wal() { read(false) } else { Err(it) });
        outcome.map_err(|fault| {
            let remedy = match fault {
                Fault::Newer => "upgrade bearerd",
                _ if fault.is_the_disks() => "check the disk and the file's owner",
                _ => "move it away, and the daemon begins a new one",
            };
            let cause = format!("cannot read {}: {fault}", self.path.display());
            Error::new(ErrorCode::StoreUnreadable, cause).remedy(remedy)
        })
    }
}

fn logged_call(row: &Row) -> rusqlite::Result<LoggedCall> {
    Ok(LoggedCall {
        revision: row.get(0)?,
        id: format!("{:x}-{}", row.get::<_, i64>(1)?, row.get::<_, i64>(2)?),
        time: row.get(3)?,
        program: row.get(4)?,
        pid: row.get(5)?,
        account: row.get(6)?,
        account_id: row.get(7)?,
        call: row.get(8)?,
        kind: row.get(9)?,
        outcome: row.get(10)?,
        duration: row.get(11)?,
        count: row.get(12)?,
    })
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    /// The few orders and the rare account are the oldest rows, where a scan would find them last.
    #[test]
    fn a_page_costs_the_same_however_many_other_rows_there_are() {
        let steps = |rows: u32| {
            let log = Connection::open_in_memory().unwrap();
            log.execute_batch(format::SCHEMA).unwrap();
            let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
                INSERT INTO calls SELECT i, 0, i, i, '', 0, iif(i < 99, 'rare', 'usual'),
                    iif(i < 99, 'a@rare', 'a@usual'), '', iif(i < 199, 'order', 'read'), '', 0, 1, 0 FROM n";
            log.execute(fill, [rows]).unwrap();
            let mut steps = Vec::new();
            for account in [None, Some("rare"), Some("usual"), Some("a@rare"), Some("a@usual")] {
                for (only_orders, since, until) in
                    [(false, 0, i64::MAX), (true, 0, i64::MAX), (false, 70, 150), (true, 70, 150)]
                {
                    let filter =
                        CallFilter { only_orders, account: account.map(Into::into), since, until };
                    for query in [filter.latest(), filter.page()] {
                        let mut query = log.prepare(&query).unwrap();
                        let values = named_params! {
                            ":account": account, ":from": since, ":until": until, ":place": 50
                        };
                        query
                            .query_map(values, logged_call)
                            .unwrap()
                            .for_each(|row| drop(row.unwrap()));
                        steps.push(query.get_status(StatementStatus::VmStep));
                    }
                }
            }
            steps
        };
        assert_eq!(steps(1500), steps(6000));
    }
}
