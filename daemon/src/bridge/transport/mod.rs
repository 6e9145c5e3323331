//! Carrying messages to the server and back. `streamable` and `sse` are the transports, `session`
//! is the handshake over either, and `client` and `response` are the HTTP that both need.

mod client;
mod events;
pub mod response;
mod session;
mod sse;
pub mod streamable;

pub use client::HttpClient;
pub use response::{Answer, back_off, may_have_run, no_reply};
pub use session::Session;
pub use streamable::stateless::StatelessClient;
