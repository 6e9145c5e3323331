//! OAuth as MCP uses it: requests, replies and the stored document. When to make a request, and who
//! waits for it, is decided in `credential/`.

mod authorize;
mod challenge;
mod client;
mod device;
mod dialect;
mod discovery;
mod document;
mod environment;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod lifetime;
mod metadata;
mod page;
pub mod pasted;
mod random;
mod redirect;
mod refusal;
mod registration;
mod reply;
mod resource;
mod server;
pub mod token_request;
mod tokens;

pub use authorize::Authorization;
pub use challenge::Challenge;
pub use client::Client;
pub use device::DeviceCode;
pub use discovery::Discovery;
pub use document::{Document, Record, Stamp};
pub use environment::LocalLender;
pub use metadata::Metadata;
pub use redirect::{Redirect, RedirectListener};
pub use refusal::is_refusal;
pub use registration::GrantType;
pub use server::Server;
pub use tokens::{TokenRequester, TokenResponse};
