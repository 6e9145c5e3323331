//! The failures that more than one layer reports, so that each reads the same wherever it arises.

use bearerd_proto::{Error, ErrorCode};

/// For work that was refused or dropped because this process is ending.
pub fn stopping() -> Error {
    Error::new(ErrorCode::Busy, "the daemon is stopping").remedy("connect again")
}

/// A failure of the other side, or of the way there, that may pass.
pub fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::IssuerUnavailable, message)
}
