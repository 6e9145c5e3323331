//! Gets bearer tokens from the bearerd daemon.
//!
//! ```no_run
//! let client = bearerd_client::Client::new()?;
//! let token = client.token("ls")?;
//! let (name, value) = token.header();
//! # Ok::<(), bearerd_client::Error>(())
//! ```
//!
//! Ask for the token before each use: it costs one round trip on a local socket. If the API refuses
//! it, call [`Client::refused`] and use the token that comes back.
//!
//! The first request for a name runs `bearerd token` with this process's environment, and so does
//! the first after a change to its variables. That starts the daemon if need be, and settles which
//! account the name means. `bearerd` is taken from
//! `BEARERD_BIN`, or else from `PATH`, or else from a daemon that is already running. With `BEARERD_SOCKET`,
//! the client uses that endpoint as it is, and runs nothing.
//!
//! A program that keeps credentials of its own does so in a [`CredentialStore`].
//!
//! The `tokio` feature adds `AsyncClient`, with the same methods.

#[cfg(feature = "tokio")]
mod asynchronous;
mod blocking;
mod connection;
mod environment;
mod given;
mod launcher;
mod requester;
mod store;
pub mod transport;
mod turn;
mod watch;

#[cfg(feature = "tokio")]
pub use asynchronous::{AsyncClient, AsyncWatch};
pub use bearerd_proto as proto;
pub use bearerd_proto::{Error, ErrorCode, Paths, Result, Status, Token};
pub use blocking::Client;
pub use launcher::Launcher;
pub use store::{CredentialStore, DaemonStore, FileStore, MemoryStore};
