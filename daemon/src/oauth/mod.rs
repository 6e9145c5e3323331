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
mod registration;
mod server;
mod tokens;

pub use authorize::Authorization;
pub use challenge::Challenge;
pub use client::Client;
pub use device::DeviceCode;
pub use discovery::{Discovery, Metadata};
pub use document::{Document, Record, Stamp};
pub use redirect::{Arrival, RedirectListener};
pub use registration::Flavour;
pub use server::Server;
pub use tokens::{Endpoint, Issued, is_refusal};

/// 256 random bits, fit for a URL.
fn random_text() -> String {
    base64_url(crate::secret::random_bytes::<32>())
}

fn base64_url(bytes: impl AsRef<[u8]>) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::URL_SAFE_NO_PAD, bytes)
}
