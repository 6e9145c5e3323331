//! The daemon's side of the socket: who is calling, what each request means, and how its reply is
//! encoded. Everything below this deals in typed values.

mod callers;
mod clients;
mod connection;
mod daemon;
mod dispatch;
mod holders;
mod listener;
mod token_lines;
mod turns;

pub use clients::Clients;
pub use daemon::{Daemon, Lifecycle};
pub use listener::accept_clients;
