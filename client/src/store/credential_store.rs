//! What every store can do.

use bearerd_proto::Result;

/// One slot of text, for one server. A store never looks inside: the format is its caller's.
///
/// Both methods may block. The default store is memory:
///
/// ```
/// use bearerd_client::CredentialStore;
///
/// let store = Box::<dyn CredentialStore>::default();
/// store.save(Some("text".into()))?;
/// assert_eq!(store.load()?.as_deref(), Some("text"));
/// # Ok::<(), bearerd_client::Error>(())
/// ```
pub trait CredentialStore: Send + Sync {
    /// The text as it was saved, or `None` if the slot is empty. A store that cannot be read, such
    /// as a locked keychain, gives an error and never `None`.
    fn load(&self) -> Result<Option<String>>;

    /// Replaces the text. `None` empties the slot.
    fn save(&self, text: Option<String>) -> Result<()>;
}
