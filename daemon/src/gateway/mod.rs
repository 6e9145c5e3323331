//! The gateway of `bearerd run`: it takes a wrapped program's requests on loopback, and sends its
//! calls on to the broker with the current token. It is an ordinary caller of the daemon.
//!
//! A request passes these steps, and goes to its account's origin or nowhere:
//!
//! 1. [`base_url`] or [`proxy`] accepts it, and refuses what is not addressed to one of its sites.
//! 2. [`router`] tells a request for a token from a call.
//! 3. [`accounts`] finds its account, by the keys or the token that it brings.
//! 4. A read-only run blocks it here, unless it is known to be a read.
//! 5. [`relay`] waits for the [`call`]'s turn, and sends it on a connection from [`upstream`].
//!
//! A call to the origin of a [`login`] takes a shorter way: it has no keys, lane or turn.
//!
//! State has three owners. [`Account`] has all that belongs to one account, and knows no listener.
//! [`inbound`] has what belongs to a program's connection, and [`Context`] what the whole process
//! shares; those two know no account.

mod account;
mod accounts;
mod admitted_tokens;
mod arrival;
mod base_url;
mod body;
mod call;
mod censor;
mod context;
mod daemon_link;
mod deadline;
mod endpoint;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod headers;
mod inbound;
mod keys;
mod listener;
mod login;
mod proxy;
mod read_only;
mod records;
mod refusal;
mod relay;
mod replies;
mod router;
mod sanitize;
mod stand_in;
mod upstream;
mod websocket;

pub use account::{Access, Account};
pub use accounts::Accounts;
pub use base_url::BaseUrl;
pub use context::{Context, Progress};
pub use endpoint::Endpoint;
pub use login::Login;
pub use proxy::Proxy;
pub use records::Records;
