//! The sandbox's TRs, and the calls a second that LS allows each key on them.

use std::collections::{HashMap, VecDeque};

use super::paths::{ACCOUNT_PATH, ORDER_PATH, QUOTE_PATH};
use crate::clock::{Millis, SECOND};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Tr {
    Quote,
    History,
    Order,
    Balance,
    Deposit,
    Returns,
}

impl Tr {
    pub fn at(path: &str, code: &str) -> Option<Self> {
        match (path, code) {
            (QUOTE_PATH, "t1102") => Some(Self::Quote),
            (QUOTE_PATH, "t1305") => Some(Self::History),
            (ORDER_PATH, "CSPAT00601") => Some(Self::Order),
            (ACCOUNT_PATH, "t0424") => Some(Self::Balance),
            (ACCOUNT_PATH, "CSPAQ12200") => Some(Self::Deposit),
            (ACCOUNT_PATH, "FOCCQ33600") => Some(Self::Returns),
            _ => None,
        }
    }

    fn per_second(self) -> usize {
        match self {
            Self::Quote | Self::Order => 10,
            Self::Balance => 2,
            Self::History | Self::Deposit | Self::Returns => 1,
        }
    }
}

/// When each call of the last second came, for each app key and TR.
#[derive(Default)]
pub(super) struct Meter(HashMap<(String, Tr), VecDeque<Millis>>);

impl Meter {
    /// Counts a call, unless it is one too many.
    pub fn admits(&mut self, app_key: &str, tr: Tr, now: Millis) -> bool {
        let recent = self.0.entry((app_key.to_owned(), tr)).or_default();
        recent.retain(|&time| (0..SECOND).contains(&(now - time)));
        let has_room = recent.len() < tr.per_second();
        recent.extend(has_room.then_some(now));
        has_room
    }
}
