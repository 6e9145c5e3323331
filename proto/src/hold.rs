//! What a key holder and the daemon say to each other. The holder has the secret and makes the
//! calls; the daemon decides when, and keeps the tokens. None of these has a `Debug`.

use serde::{Deserialize, Serialize};

use crate::{Error, Grant, Identity};

/// An account whose secret the sender has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The account.
    pub identity: Identity,
    /// The key of its cached token, in hex. It is derived one-way, and also tells secrets apart.
    pub sealing_key: String,
}

/// The reply to `offer` and `hold`.
#[derive(Serialize, Deserialize)]
pub struct Needed {
    /// The positions of the offers whose secret the daemon did not have.
    pub needed: Vec<usize>,
}

/// A line from the daemon to a holder.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// Repeated in the [`Report`], since orders for different accounts overlap.
    pub number: u64,
    /// The position of the offer that it concerns.
    pub offer: usize,
    /// What to do.
    #[serde(flatten)]
    pub action: Action,
}

/// What a holder can be told to do.
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Show that it is not frozen.
    Ping,
    /// Get a token.
    Issue,
    /// End a token.
    Revoke {
        /// The token.
        token: String,
    },
    /// Drop the secret. A holder with none left exits.
    Release,
    /// An action from a newer daemon.
    #[serde(other)]
    Unknown,
}

/// A holder's answer to an [`Order`].
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// The order's number.
    pub number: u64,
    /// The token, if one was asked for and issued.
    pub grant: Option<Grant>,
    /// The failure, if there was one.
    pub error: Option<Error>,
}
