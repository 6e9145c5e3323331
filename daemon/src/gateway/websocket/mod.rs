//! The relay of a broker's websocket. Messages for the broker get the current token, a refused
//! token is reported, and its message is sent once more if that is safe.
//!
//! [`opening`] answers the program's handshake, after [`handshake`] has made ours with the broker.
//! [`relay`] then carries the messages that [`frames`] reads. [`tokens`] knows whose a token is and
//! where it may go, and [`requests`] which token a refusal is about.

mod frames;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod handshake;
mod opening;
mod relay;
mod requests;
mod tokens;

pub use opening::{Websocket, is_handshake};
