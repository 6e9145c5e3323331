//! Where one login's document is kept. The text is never looked into here.

use std::rc::Rc;

use bearerd_client::{CredentialStore, FileStore};
use bearerd_proto::{Action, Result};

use super::credentials::CredentialsDb;
use crate::config::StoreChoice;
use crate::errors::stopping;
use crate::lender::Lender;

/// Its user makes one call at a time, and lets each run to its end.
pub struct DocumentStore {
    pub choice: StoreChoice,
    pub login: String,
    pub database: Rc<CredentialsDb>,
    /// Runs a keychain's commands, with the variables that they need.
    pub lender: Rc<dyn Lender>,
}

impl DocumentStore {
    pub async fn load(&self) -> Result<Option<String>> {
        let login = self.login.clone();
        let text = match &self.choice {
            StoreChoice::Database => return self.database.login(login).await,
            // The loaded login is the only copy.
            StoreChoice::Memory => None,
            StoreChoice::File(path) => {
                in_background(FileStore::new(path)?, |file| file.load()).await?
            }
            StoreChoice::Commands(_) => self.lender.perform(Action::Load { login }).await?.text,
        };
        if text.is_some() {
            self.list(true).await;
        }
        Ok(text)
    }

    pub async fn save(&self, text: Option<String>) -> Result<()> {
        let (login, is_kept) = (self.login.clone(), text.is_some());
        match &self.choice {
            StoreChoice::Database => return self.database.save_login(login, text).await,
            StoreChoice::Memory => return Ok(()),
            StoreChoice::File(path) => {
                in_background(FileStore::new(path)?, |file| file.save(text)).await?
            }
            StoreChoice::Commands(_) => {
                drop(self.lender.perform(Action::Save { login, text }).await?)
            }
        }
        self.list(is_kept).await;
        Ok(())
    }

    /// The record only lets `status` name the login after a restart, so the login works without it.
    async fn list(&self, is_kept: bool) {
        let listed = match is_kept {
            true => self.database.list_login(self.login.clone()).await,
            false => self.database.save_login(self.login.clone(), None).await,
        };
        listed.unwrap_or_else(|error| tracing::warn!("{error}"));
    }
}

async fn in_background<T: Send + 'static>(
    file: FileStore,
    work: impl FnOnce(FileStore) -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(|| work(file)).await.map_err(|_| stopping())?
}
