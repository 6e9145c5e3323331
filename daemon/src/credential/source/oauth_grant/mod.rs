//! The source of a login: an OAuth grant at an MCP server, kept in a document.
//!
//! `state` is what a login can be, `grant` owns that state, `storage` loads and saves it, `refresh`
//! gets each next token, `consent` gets the first, and `operations` is what requests can ask of a login.
//! `pasted` stands in for `refresh` and `consent` where the user has given a fixed token.

mod consent;
mod grant;
mod operations;
mod pasted;
mod refresh;
mod source;
mod state;
mod storage;

pub use grant::OAuthGrant;
pub use operations::Login;
