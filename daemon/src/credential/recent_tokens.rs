//! Digests of a credential's recent tokens, by which a gateway admits a program that has cached one.
//!
//! A token counts until the end that its issuer claimed for it, even if a newer one or the daily
//! cut-off has killed it: the program cannot know that.

use std::collections::VecDeque;

use bearerd_proto::{Expiry, IssuedToken};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// More than a rival can force in a day.
const MAX_TOKENS: usize = 512;
const DIGEST_BYTES: usize = 16;

/// Each digest with its end in Unix seconds, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentTokens(VecDeque<(String, i64)>);

impl RecentTokens {
    pub fn record(&mut self, new_token: &IssuedToken, now: i64) {
        let end = match new_token.expiry {
            Expiry::In(seconds) => now.saturating_add(seconds),
            // That is by the issuer's clock.
            Expiry::At(time) => {
                now.saturating_add(time.saturating_sub(new_token.date.unwrap_or(now)))
            }
        };
        let new = digest(&new_token.token);
        self.0.retain(|(digest, end)| *end > now && *digest != new);
        if self.0.len() >= MAX_TOKENS {
            self.0.pop_front();
        }
        self.0.push_back((new, end));
    }

    pub fn is_newest(&self, token: &str) -> bool {
        self.0.back().is_some_and(|(newest, _)| *newest == digest(token))
    }

    /// The end of `token`, if it is one of these and has not reached it.
    pub fn until(&self, token: &str, now: i64) -> Option<i64> {
        let wanted = digest(token);
        self.0.iter().rfind(|(digest, end)| *digest == wanted && *end > now).map(|&(_, end)| end)
    }
}

fn digest(token: &str) -> String {
    hex::encode(&Sha256::digest(token)[..DIGEST_BYTES])
}
