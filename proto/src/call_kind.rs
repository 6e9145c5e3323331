//! What a call does at the broker.

use serde::{Deserialize, Serialize};

/// What a call does, as far as its method, path and name tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// It is known to change nothing.
    Read,
    /// It places, changes or cancels an order.
    Order,
    /// It is unknown or ambiguous, or it changes something else, as a currency exchange does.
    Other,
}
