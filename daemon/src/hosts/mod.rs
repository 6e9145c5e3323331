//! MCP hosts, their configuration files, and the move of those files' entries to bearerd.

pub mod backup;
pub mod document;
pub mod entry;
pub mod file;
mod host;
pub mod mcp_remote_flags;
pub mod migration;
pub mod places;
pub mod server_command;

pub use host::Host;
