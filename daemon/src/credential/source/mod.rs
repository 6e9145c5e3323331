//! Where a credential's tokens come from, and where they are kept.
//!
//! A new kind of source implements [`Source`] here. It also needs its ids in `id.rs`, its creation in
//! `registry.rs`, and in `task/callers.rs` whether its calls are paced. Renewal, cool-downs,
//! watching and `status` then work for it.

pub mod app_keys;
pub mod oauth_grant;
mod stale_mark;

use std::any::Any;

use bearerd_proto::{AccountStatus, IssuedToken, Result};

use super::keyring::Keyring;
use super::policy::Policy;
use crate::clock::Moment;
use crate::lender::Pending;
use crate::store::Row;

/// Its credential's task calls `load`, `issue` and `save`, never two at once.
pub trait Source: Any {
    fn keyring(&self) -> &Keyring;

    /// Takes in any change of its settings, and says what the task has to do about it.
    fn reconfigure(&self) -> Result<Reconfigured> {
        Ok(Reconfigured::Unchanged)
    }

    /// Reads its store, and gives `policy` the token in it.
    fn load<'a>(&'a self, _policy: &'a mut Policy) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Whether loading can ask the user for something, as a keychain can. `status` must not.
    fn may_prompt(&self) -> bool {
        false
    }

    /// Fails if there is nothing to ask the issuer with.
    fn check(&self, now: Moment) -> Result<()>;

    /// Gets a token. `refused` is the last one, if it was reported dead before its end.
    fn issue<'a>(&'a self, refused: Option<&'a str>) -> Pending<'a, IssuedToken>;

    /// A caller has reported that `token`, the one in service, was refused.
    fn note_refusal(&self, _token: &str) {}

    /// Stores the policy's token, and `row` in the token cache.
    fn save<'a>(&'a self, policy: &'a Policy, row: Row) -> Pending<'a, ()>;

    /// Whether it has nothing stored or under way, so that dropping it loses nothing.
    fn is_blank(&self) -> bool {
        false
    }

    /// Adds what it alone knows to the credential's `status`.
    fn describe(&self, status: &mut AccountStatus);
}

pub enum Reconfigured {
    Unchanged,
    /// An error about the old settings no longer counts.
    Changed,
    /// Its store has not been read yet, or is another one now.
    NeedsLoading,
}
