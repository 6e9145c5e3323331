//! The policy, given any stored numbers and any new token: no sum overflows, and no wait is endless.

use bearerd_proto::{Expiry, IssuedToken, Rules};

use super::lease::RoundTrip;
use super::policy::{Decision, History, Policy};
use crate::clock::{DAY, HOUR, MINUTE, Moment, SECOND};

const START: Moment = Moment { wall: 1_800_000_000_000, monotonic: 0 };
const STRICTEST: Rules = Rules {
    min_interval_ms: 60_000,
    daily_cutoff_ms: Some(79_200_000),
    reissue_kills: true,
    revoke_before_reissue: true,
};

/// The lines of `input` are a stored history and a stored lease.
pub fn stored(input: &[u8]) {
    let mut lines = input.split(|&byte| byte == b'\n');
    let history = serde_json::from_slice(lines.next().unwrap_or_default());
    let mut policy = Policy::new(STRICTEST, history.unwrap_or_default());
    if let Ok(lease) = serde_json::from_slice(lines.next().unwrap_or_default()) {
        policy.adopt(lease, START);
    }
    live(
        policy,
        IssuedToken {
            token: "t".into(),
            expiry: Expiry::In(3600),
            date: Some(START.wall / SECOND),
        },
    );
}

pub fn land(rules: Rules, new_token: IssuedToken) {
    live(Policy::new(rules, History::default()), new_token);
}

fn live(mut policy: Policy, new_token: IssuedToken) {
    let answer = Ok(new_token);
    for passed in [0, MINUTE, HOUR, DAY] {
        let now = Moment { wall: START.wall + passed, monotonic: passed };
        policy.observe(now);
        let served = policy.hand_out(now).map(|lease| lease.life.ends_at());
        assert!(served.is_none_or(|end| end > now.wall));
        let _ = (policy.renewal_in(now), policy.last_error(now));
        let mut reported = policy.clone();
        reported.refused("t", false, now, 0.5);
        for decision in [policy.decide(now), reported.decide(now)] {
            match decision {
                Decision::Wait(wait) => assert!(wait <= 2 * MINUTE, "{wait}"),
                Decision::Fail(error) => assert!(error.retry_after <= Some(3600), "{error:?}"),
                Decision::Issue => {}
            }
        }
        let _ = policy.answered(&answer, RoundTrip { sent: now, received: now }, 0.5);
    }
}

#[test]
fn a_sleep_during_a_request_does_not_stretch_the_daily_pause() {
    let mut policy = Policy::new(Rules { min_interval_ms: 0, ..STRICTEST }, History::default());
    let new_token =
        IssuedToken { token: "t".into(), expiry: Expiry::In(1), date: Some(START.wall / SECOND) };
    let woken = Moment { wall: START.wall + 20 * HOUR, monotonic: SECOND };
    let _ = policy.answered(&Ok(new_token), RoundTrip { sent: START, received: woken }, 0.5);
    let later = Moment { wall: woken.wall + MINUTE, monotonic: woken.monotonic + MINUTE };
    assert!(matches!(policy.decide(later), Decision::Issue));
}
