//! One credential, and the one task that gets its tokens.
//!
//! A caller only asks for an issuance and waits for its end. The credential's own task does the
//! work, so a caller that leaves cancels nothing. Whatever changes the token holds one lock, so a
//! late result cannot undo a newer one.

mod callers;
mod renewal;
mod state;
mod status;

pub use state::{Credential, Guard, StoredHistory};
