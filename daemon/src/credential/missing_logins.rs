//! The logins that callers have asked for in vain. Some hosts hide the URL in an error, so a bare
//! `bearerd login` names them. They are kept in memory only: anyone can ask about any URL.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::config::ServerAddress;

const MAX_KEPT: usize = 20;

/// Oldest first.
#[derive(Default)]
pub struct MissingLogins(RefCell<VecDeque<ServerAddress>>);

impl MissingLogins {
    pub fn note(&self, address: &ServerAddress) {
        let mut missing = self.0.borrow_mut();
        missing.retain(|known| known != address);
        if missing.len() == MAX_KEPT {
            missing.pop_front();
        }
        missing.push_back(address.clone());
    }

    /// Those that are not among `made`.
    pub fn beside(&self, made: &[String]) -> Vec<String> {
        self.0.borrow().iter().map(ToString::to_string).filter(|it| !made.contains(it)).collect()
    }
}
