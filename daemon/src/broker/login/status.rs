//! The logins as `status` shows them.

use std::collections::BTreeSet;

use bearerd_proto::{AccountState, AccountStatus};

use super::Logins;
use crate::config::ServerAddress;

impl Logins {
    /// The logins that are stored or under way. One in a keychain is not opened for
    /// this: that can prompt.
    pub async fn status(&self) -> Vec<AccountStatus> {
        let stored = self.stored.borrow().clone();
        let open: Vec<_> = self.entries.borrow().keys().cloned().collect();
        let mut all = Vec::new();
        for account in stored.iter().chain(&open).collect::<BTreeSet<_>>() {
            if let Ok(address) = ServerAddress::parse(account, None) {
                all.extend(self.describe(&address, stored.contains(account)).await);
            }
        }
        all
    }

    async fn describe(&self, address: &ServerAddress, stored: bool) -> Option<AccountStatus> {
        let entry = self.entry(address);
        let mut status = AccountStatus { state: AccountState::Idle, ..AccountStatus::default() };
        let stored = stored || entry.unreadable.borrow().is_some();
        if stored
            && entry.slot.borrow().is_none()
            && let Ok(_turn) = entry.turn.try_lock()
            && !self.settings(address).await.is_ok_and(|settings| settings.store.may_prompt())
            && let Err(error) = self.open(&entry, address).await
        {
            status.last_error = Some(error);
        }
        status.last_error = status.last_error.or_else(|| entry.unreadable.borrow().clone());
        if status.last_error.is_some() {
            status.state = AccountState::Unreadable;
        }
        let logging_in = entry.under_way().is_some_and(|pending| pending.has_asked_the_user());
        match entry.slot.borrow().as_ref() {
            Some(slot)
                if logging_in
                    || !slot.supplier.document.borrow().is_empty()
                    || slot.supplier.server().settings.machine =>
            {
                status = slot.status();
            }
            None if stored => {}
            _ => return None,
        }
        if logging_in && status.state != AccountState::Ready {
            (status.state, status.last_error) = (AccountState::LoggingIn, None);
        }
        let origin = address.url.origin().ascii_serialization();
        Some(AccountStatus { id: address.shown(), names: vec![address.shown()], origin, ..status })
    }
}
