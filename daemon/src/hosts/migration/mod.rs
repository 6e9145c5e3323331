//! The move of hosts' entries to bearerd: a [`Plan`], and its writing.

mod found;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod local;
mod logins;
mod mcp_remote;
mod mcp_remote_cache;
mod native;
mod need;
mod plan;
mod rewrite;
mod secrets;
mod servers;

pub use found::{Found, is_our_program, program_name};
pub use local::{check_within_reach, has_keys};
pub use logins::Logins;
pub use mcp_remote::is_mcp_remote;
pub use native::is_connection_key;
pub use plan::{Plan, entries};
pub use rewrite::{Outcome, lost_by_replacing};
