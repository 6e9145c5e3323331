//! A store in the daemon's database.

use bearerd_proto::{Done, Request, Result, Stored, check_slot};

use super::credential_store::CredentialStore;
use crate::Client;

/// A named slot that all of this user's programs can reach. The daemon is started if need be.
///
/// Sharing a slot does not keep two programs from racing a refresh; [`Client::token`] does.
pub struct DaemonStore {
    client: Client,
    name: String,
}

impl DaemonStore {
    /// The slot `name` of the daemon that `client` reaches.
    pub fn new(client: Client, name: &str) -> Result<Self> {
        check_slot(name, 0)?;
        Ok(Self { client, name: name.into() })
    }
}

impl CredentialStore for DaemonStore {
    fn load(&self) -> Result<Option<String>> {
        let request = Request::StoreLoad { name: self.name.clone() };
        self.client.call_slot(&self.name, &request).map(|Stored { text }| text)
    }

    fn save(&self, text: Option<String>) -> Result<()> {
        check_slot(&self.name, text.as_ref().map_or(0, String::len))?;
        let name = self.name.clone();
        let request = match text {
            Some(text) => Request::StoreSave { name, text },
            None => Request::StoreClear { name },
        };
        self.client.call_slot(&self.name, &request).map(|Done {}| ())
    }
}
