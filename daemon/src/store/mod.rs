//! All SQL, the sealing of cached tokens, and the stores of logins. SQLite runs on
//! threads of its own.

mod commands;
mod credentials_db;
mod database;
mod documents;
mod rival;
mod sealing;
mod slots;
mod token_cache;

pub use credentials_db::{CredentialsDb, NameRecord};
pub use documents::DocumentStore;
pub use rival::{cached_keys, keys_of_rival};
pub use sealing::{seal, unseal};
pub use slots::Slots;
pub use token_cache::{Row, TokenCache};
