//! The optional `config.toml`. It holds no secret, only the names of the variables that do.
//!
//! [`ConfigFile`] is the only way to the file, and gives a [`Config`]: its settings at one moment.
//! Every value is checked as it is read, and a mistake disables only the entry that it is in.

mod address;
mod checks;
mod file;
mod issuer;
mod mistake;
mod parse;
mod scope;
mod server;
mod snapshot;
mod store;

pub use address::ServerAddress;
pub use file::ConfigFile;
pub use issuer::{ClientAuthentication, IssuerSettings, Limits, is_plain_name};
pub use parse::parse;
pub use server::{Resource, ServerSettings, not_set, secret, with_own_cause};
pub use snapshot::Config;
pub use store::{StoreChoice, StoreCommands};
