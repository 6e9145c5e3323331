//! What the sandbox remembers between requests.

use std::collections::{HashMap, VecDeque};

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
    /// Subscriptions accepted on the websocket.
    pub subscriptions: u64,
    /// Messages on the websocket that were refused for their token.
    pub refused_subscriptions: u64,
}

/// A message on the websocket, which starts or ends a feed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    /// 1 and 2 start and end a feed of the account's events, 3 and 4 one of prices.
    pub tr_type: String,
    /// The kind of feed, such as `S3_`.
    pub tr_cd: String,
    /// The stock.
    pub tr_key: String,
    /// The token that it came with.
    pub token: String,
    /// Whether it was acknowledged as a success.
    pub is_accepted: bool,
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
    pub subscriptions: VecDeque<Subscription>,
}

impl State {
    pub fn now(&self) -> Millis {
        clock::now().wall + self.clock_offset
    }
}
