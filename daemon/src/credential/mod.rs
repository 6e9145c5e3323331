//! Credentials and their tokens: when to issue, and who waits.
//!
//! Every credential has one [`CredentialId`], one entry in the [`Registry`] and one task, which
//! follows the pure `policy`. What differs between them is behind the trait in `source`. Nothing
//! here knows an issuer by name, a socket, the wire's encoding or SQL.

mod context;
mod cool_down;
mod environments;
mod epoch;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod id;
mod keyring;
mod lease;
mod missing_logins;
mod names;
mod policy;
mod recent_tokens;
mod registry;
mod shared_tokens;
#[cfg(test)]
mod simulation;
mod source;
mod task;
mod watch;

pub use id::CredentialId;
pub use keyring::Loan;
pub use registry::Registry;
pub use source::oauth_grant::Login;
pub use task::{Credential, Guard, StoredHistory};
pub use watch::Watcher;
