//! The Streamable HTTP transport: with a session up to revision 2025-11-25, and stateless since.

pub mod headers;
pub mod stateful;
pub mod stateless;
