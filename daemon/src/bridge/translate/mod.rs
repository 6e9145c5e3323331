//! Translation between a host and a server of which one is old and the other new.
//!
//! "Old" is any revision up to 2025-11-25, which opens with `initialize`. "New" is 2026-07-28, in
//! which each request stands alone.

mod awaiting_input;
mod call;
mod new_host;
mod old_host;
mod subscriptions;
mod translator;
mod url_elicitation;

pub use translator::Translator;
