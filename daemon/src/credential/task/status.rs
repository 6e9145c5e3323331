//! What `status` shows of a credential.

use bearerd_proto::{AccountState, AccountStatus, ErrorCode, mask};

use super::state::{Credential, Work};
use crate::clock::{self, SECOND};
use crate::credential::policy::Decision;

impl Credential {
    /// `None` if there is nothing to show. It issues nothing, and opens no store that may prompt.
    pub async fn status(&self) -> Option<AccountStatus> {
        let mut unreadable = self.source.reconfigure().err();
        if !self.source.may_prompt() && !self.source.is_blank() && !self.is_closed() {
            unreadable = self.load().await.err();
        }
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        self.wake_task.notify_one();
        let (lease, lacking) = (state.policy.usable(now), self.check(now).err());
        // A token with no end needs no grant for a next one.
        let is_endless = lease.is_some_and(|lease| lease.is_endless());
        let lacking = lacking.filter(|error| !is_endless || error.code != ErrorCode::LoginRequired);
        let mut status = AccountStatus {
            id: self.id.shown(),
            market: self.identity.market.clone(),
            origin: self.identity.origin.clone(),
            state: match lacking.as_ref().map(|error| error.code) {
                _ if lease.is_some() => AccountState::Ready,
                _ if state.work.is_some_and(|work| work != Work::Loading) => AccountState::Issuing,
                _ if unreadable.is_some() => AccountState::Unreadable,
                Some(ErrorCode::StoreUnreadable) => AccountState::Unreadable,
                Some(ErrorCode::UnknownAccount) => AccountState::NoKeys,
                Some(ErrorCode::LoginRequired) => AccountState::LoggedOut,
                Some(_) => AccountState::Refused,
                None if state.policy.is_contested(now) => AccountState::Contested,
                None if matches!(state.policy.decide(now), Decision::Fail(_)) => {
                    AccountState::CoolingDown
                }
                None => AccountState::Idle,
            },
            token: lease.map(|lease| mask(&lease.token)),
            expires_at: lease.map(|lease| lease.life.ends_at() / SECOND),
            renews_at: self.renewal_in(&state, now).map(|wait| (now.wall + wait) / SECOND),
            issuances: state.issuances,
            fetches: state.fetches,
            last_error: unreadable
                .or(lacking)
                .or_else(|| state.policy.last_error(now))
                .or_else(|| self.source.keyring().last_error(now)),
            ..AccountStatus::default()
        };
        self.source.describe(&mut status);
        (!self.source.is_blank()).then_some(status)
    }
}
