//! OAuth as MCP uses it: requests, replies and the stored document. When to make a request, and who
//! waits for it, is the broker's business.

mod authorize;
mod challenge;
mod client;
mod device;
mod discovery;
mod document;
mod page;
mod redirect;
mod server;
mod tokens;

pub use authorize::Authorization;
pub use challenge::Challenge;
pub use client::{Client, Flavour};
pub use device::DeviceCode;
pub use discovery::{Discovery, Metadata};
pub use document::{Document, Record, Stamp};
pub use redirect::{Arrival, RedirectListener};
pub use server::Server;
pub use tokens::{Endpoint, Issued, is_refusal};

/// 256 random bits, fit for a URL.
fn random_text() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the OS has a source of randomness");
    base64_url(bytes)
}

fn base64_url(bytes: impl AsRef<[u8]>) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::URL_SAFE_NO_PAD, bytes)
}
