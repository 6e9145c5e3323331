//! Where one login's document is kept. The text is never looked into here.

use std::rc::Rc;

use bearerd_proto::Result;

use super::CredentialsDb;
use crate::config::StoreChoice;

pub struct DocumentStore {
    choice: StoreChoice,
    account: String,
    database: Rc<CredentialsDb>,
}

impl DocumentStore {
    pub fn new(choice: &StoreChoice, account: String, database: Rc<CredentialsDb>) -> Result<Self> {
        Ok(Self { choice: choice.clone(), account, database })
    }

    pub async fn load(&self) -> Result<Option<String>> {
        match self.choice {
            StoreChoice::Database => self.database.login(self.account.clone()).await,
            // The open login is the only copy.
            StoreChoice::Memory => Ok(None),
        }
    }

    pub async fn save(&self, text: Option<String>) -> Result<()> {
        match self.choice {
            StoreChoice::Database => self.database.save_login(self.account.clone(), text).await,
            StoreChoice::Memory => Ok(()),
        }
    }
}
