//! MCP hosts, and the entries that their configuration files take.

pub mod entry;
mod host;
pub mod mcp_remote_flags;

pub use host::Host;
