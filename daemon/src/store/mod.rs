//! All SQL, and the sealing of cached tokens. SQLite runs on threads of its own.

mod credentials_db;
mod database;
mod sealing;
mod token_cache;

pub use credentials_db::{CredentialsDb, NameRecord};
pub use sealing::{seal, unseal};
pub use token_cache::{Row, TokenCache};
