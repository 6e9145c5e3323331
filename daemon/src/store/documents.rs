//! Where one login's document is kept. The text is never looked into here.

use std::rc::Rc;
use std::sync::Arc;

use bearerd_client::{CredentialStore, FileStore};
use bearerd_proto::Result;
use tokio::sync::Mutex;

use super::CredentialsDb;
use super::commands::CommandStore;
use crate::config::StoreChoice;
use crate::errors::stopping;

pub struct DocumentStore {
    place: Place,
    account: String,
    database: Rc<CredentialsDb>,
}

enum Place {
    Database,
    /// The open login is the only copy.
    Memory,
    Outside(Outside),
}

/// A store that blocks. Its calls run off the event loop, one at a time, in the order asked.
struct Outside(Arc<Mutex<Box<dyn CredentialStore>>>);

impl DocumentStore {
    pub fn new(choice: &StoreChoice, account: String, database: Rc<CredentialsDb>) -> Result<Self> {
        let place = match choice {
            StoreChoice::Database => Place::Database,
            StoreChoice::Memory => Place::Memory,
            StoreChoice::File(path) => Outside::place(FileStore::new(path)?),
            StoreChoice::Commands(commands) => Outside::place(CommandStore(commands.clone())),
        };
        Ok(Self { place, account, database })
    }

    pub async fn load(&self) -> Result<Option<String>> {
        match &self.place {
            Place::Database => self.database.login(self.account.clone()).await,
            Place::Memory => Ok(None),
            Place::Outside(store) => {
                let text = store.call(|store| store.load()).await?;
                if text.is_some() {
                    self.list(true).await;
                }
                Ok(text)
            }
        }
    }

    pub async fn save(&self, text: Option<String>) -> Result<()> {
        match &self.place {
            Place::Database => self.database.save_login(self.account.clone(), text).await,
            Place::Memory => Ok(()),
            Place::Outside(store) => {
                let kept = text.is_some();
                store.call(|store| store.save(text)).await?;
                self.list(kept).await;
                Ok(())
            }
        }
    }

    /// The row only lets `status` name the login after a restart, so the login works without it.
    async fn list(&self, kept: bool) {
        let listed = match kept {
            true => self.database.list_login(self.account.clone()).await,
            false => self.database.save_login(self.account.clone(), None).await,
        };
        listed.unwrap_or_else(|error| tracing::warn!("{error}"));
    }
}

impl Outside {
    fn place(store: impl CredentialStore + 'static) -> Place {
        Place::Outside(Self(Arc::new(Mutex::new(Box::new(store)))))
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn CredentialStore) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // The turn goes with the work, so that a caller who gives up lets nobody overtake it.
        let store = self.0.clone().lock_owned().await;
        let outcome = tokio::task::spawn_blocking(move || work(store.as_ref())).await;
        outcome.map_err(|_| stopping())?
    }
}
