//! The default store.

use std::sync::Mutex;

use bearerd_proto::Result;

use super::CredentialStore;
use crate::exchange::lock;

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
