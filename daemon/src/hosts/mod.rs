//! MCP hosts, and the entries that their configuration files take.

pub mod entry;
mod host;

pub use host::Host;
