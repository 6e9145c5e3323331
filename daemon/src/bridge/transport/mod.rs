//! Carrying messages to the server and back. `client` and `response` are the HTTP that any
//! transport needs, and each transport has a folder.

pub mod client;
pub mod response;
pub mod streamable;
