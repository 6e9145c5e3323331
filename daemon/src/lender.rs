//! Whoever has a credential's secrets, and so makes its requests: this process, or a holder.

use std::pin::Pin;

use bearerd_proto::{Action, Error, Outcome, Result};

/// The future of a method of a trait object.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

pub trait Lender {
    fn perform(&self, action: Action) -> Pending<'_, Outcome>;

    /// Whether it was a holder that has exited or frozen.
    fn is_gone(&self) -> bool {
        false
    }
}

/// For an action that the lender does not know.
pub fn unknown_action() -> Error {
    Error::setup("the key holder is older than the daemon")
        .remedy("run `bearerd stop`, then `bearerd start`")
}
