//! The slots that other programs keep in `credentials.db`. No name here can reach a login.

use std::rc::Rc;

use bearerd_proto::{Result, Stored, check_slot};
use rusqlite::OptionalExtension;

use super::CredentialsDb;

pub struct Slots(pub Rc<CredentialsDb>);

impl Slots {
    pub async fn load(&self, name: String) -> Result<Stored> {
        check_slot(&name, 0)?;
        let select = "SELECT text FROM slots WHERE name = ?1";
        let text = self.0.read(|database| {
            database.prepare_cached(select)?.query_row([name], |row| row.get(0)).optional()
        });
        Ok(Stored { text: text.await? })
    }

    pub async fn save(&self, name: String, text: String) -> Result<()> {
        check_slot(&name, text.len())?;
        let insert = "INSERT OR REPLACE INTO slots (name, text) VALUES (?1, ?2)";
        self.0.write(|database| database.execute(insert, [name, text])).await
    }

    pub async fn clear(&self, name: String) -> Result<()> {
        check_slot(&name, 0)?;
        self.0.write(|database| database.execute("DELETE FROM slots WHERE name = ?1", [name])).await
    }
}
