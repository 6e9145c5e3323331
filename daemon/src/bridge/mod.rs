//! `bearerd mcp`: a host's stdio on one side, a remote MCP server on the other.
//!
//! An ordinary client of the daemon. Every request that the host does not cancel gets exactly one
//! reply, and none that may have run is sent again.
//!
//! A message from the host passes through `dispatch`, `translate` and `transport`, in that order.

mod dispatch;
mod fragment;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod hidden_tools;
mod host;
mod mcp;
mod message;
mod outbox;
mod run;
mod tasks;
mod tokens;
mod translate;
mod transport;
mod weak_list;

pub use run::run;
