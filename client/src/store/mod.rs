//! Credential stores: one slot of opaque text each.

mod credential_store;
mod daemon;
mod file;
mod memory;

pub use credential_store::CredentialStore;
pub use daemon::DaemonStore;
pub use file::FileStore;
pub use memory::MemoryStore;
