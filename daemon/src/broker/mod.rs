//! When to issue, and who waits. It knows no issuer by name, no socket and no SQL.

mod account;
mod accounts;
mod budgets;
mod cool_down;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod issued;
mod keyring;
mod lease;
mod login;
mod names;
mod policy;
#[cfg(test)]
mod simulation;
mod slot;
mod stale_mark;
mod watch;

pub use accounts::Accounts;
pub use keyring::{KeySource, Pending};
pub use login::Logins;
pub use slot::{Guard, Reply};
pub use watch::Watch;
