//! All SQL, the sealing of cached tokens, and the stores of logins. SQLite runs on
//! threads of its own.

mod call_log;
mod credentials;
mod database;
mod documents;
mod rival;
mod sealing;
mod token_cache;
mod token_file;

pub use call_log::{CallFilter, CallReader, CallWriter, LoggedCall, Loss};
pub use credentials::{CredentialsDb, Inspection, NameRecord, Slots};
pub use documents::DocumentStore;
pub use rival::{accounts_of_rival, cached_keys, cached_limits, keys_of_rival};
pub use sealing::{seal, unseal};
pub use token_cache::{Row, TokenCache};
