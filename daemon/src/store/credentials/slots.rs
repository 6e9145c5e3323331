//! The slots that other programs keep in `credentials.db`. No name here can reach a login.

use std::rc::Rc;

use bearerd_proto::{Result, Stored, check_slot};

use super::db::CredentialsDb;
use super::record::Key;

pub struct Slots(pub Rc<CredentialsDb>);

impl Slots {
    pub async fn load(&self, name: String) -> Result<Stored> {
        check_slot(&name, 0)?;
        Ok(Stored { text: self.0.load(Key::Slot(name)).await? })
    }

    pub async fn save(&self, name: String, text: String) -> Result<()> {
        check_slot(&name, text.len())?;
        self.0.save(Key::Slot(name), Some(text)).await
    }

    pub async fn clear(&self, name: String) -> Result<()> {
        check_slot(&name, 0)?;
        self.0.save(Key::Slot(name), None).await
    }
}
