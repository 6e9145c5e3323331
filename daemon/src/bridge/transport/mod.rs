//! Carrying messages to the server and back. `client` and `response` are the HTTP that any
//! transport needs, and each transport has a folder.

mod client;
pub mod response;
pub mod streamable;

pub use client::HttpClient;
pub use response::{Answer, back_off, may_have_run, no_reply};
pub use streamable::session::Session;
pub use streamable::stateless::StatelessClient;
