//! What the sandbox remembers between requests.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::token::{Habits, Token};
use super::trs::Meter;
use crate::clock::{self, Millis};

/// What a sandbox has been asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Requests for a token, granted or not.
    pub attempts: u64,
    /// Tokens granted.
    pub issuances: u64,
    /// Tokens ended on request.
    pub revocations: u64,
    /// Data calls, answered or refused.
    pub data_calls: u64,
    /// Data calls refused for their token.
    pub refusals: u64,
    /// Data calls refused for coming too fast.
    pub too_fast: u64,
    /// Orders taken.
    pub orders: u64,
}

#[derive(Default)]
pub(super) struct State {
    pub habits: Habits,
    pub clock_offset: Millis,
    pub secrets: HashMap<String, String>,
    /// The one token of each app key.
    pub tokens: HashMap<String, Token>,
    pub meter: Meter,
    pub counts: Counts,
}

impl State {
    pub fn now(&self) -> Millis {
        clock::now().wall + self.clock_offset
    }
}
