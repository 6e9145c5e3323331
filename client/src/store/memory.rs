//! The default store.

use std::sync::Mutex;

use bearerd_proto::Result;

use super::credential_store::CredentialStore;
use crate::requester::lock;

/// A slot that ends with this value.
#[derive(Default)]
pub struct MemoryStore(Mutex<Option<String>>);

impl CredentialStore for MemoryStore {
    fn load(&self) -> Result<Option<String>> {
        Ok(lock(&self.0).clone())
    }

    fn save(&self, text: Option<String>) -> Result<()> {
        *lock(&self.0) = text;
        Ok(())
    }
}

impl Default for Box<dyn CredentialStore> {
    fn default() -> Self {
        Box::new(MemoryStore::default())
    }
}
