//! What `status` shows of a slot.

use bearerd_proto::{AccountState, AccountStatus, Error, ErrorCode, mask};

use super::{Slot, Supplier, in_memory_only};
use crate::broker::policy::Decision;
use crate::clock::{self, SECOND};

impl<S: Supplier> Slot<S> {
    /// The slot's part of `status`.
    pub fn status(&self) -> AccountStatus {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        self.wake.notify_one();
        let (lease, lacking) = (state.policy.usable(now), self.supplier.check(now).err());
        AccountStatus {
            id: self.supplier.id().into(),
            market: self.supplier.market(),
            state: match (lease, lacking.as_ref().map(|error| error.code)) {
                (Some(_), _) => AccountState::Ready,
                _ if state.flying => AccountState::Issuing,
                (_, Some(ErrorCode::UnknownAccount)) => AccountState::NoKeys,
                (_, Some(ErrorCode::LoginRequired)) => AccountState::LoggedOut,
                (_, Some(_)) => AccountState::Refused,
                _ if state.policy.is_contested(now) => AccountState::Contested,
                _ if matches!(state.policy.decide(now), Decision::Fail(_)) => {
                    AccountState::CoolingDown
                }
                _ => AccountState::Idle,
            },
            token: lease.map(|lease| mask(&lease.token)),
            expires_at: lease.map(|lease| lease.life.ends_at() / SECOND),
            renews_at: self.renewal_in(&state, now).map(|wait| (now.wall + wait) / SECOND),
            issuances: state.issuances,
            fetches: state.fetches,
            last_error: lacking.or_else(|| state.policy.last_error(now)),
            ..AccountStatus::default()
        }
    }

    /// Why the state is in memory only, if it is.
    pub fn save_error(&self) -> Option<Error> {
        self.state.borrow().save_error.as_ref().map(in_memory_only)
    }
}
