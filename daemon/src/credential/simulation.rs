//! Weeks in the life of one policy, against a model issuer, in a few milliseconds each.
//!
//! The model has callers, outages, a rival, laptop sleeps, clock steps and restarts. It
//! checks that no expired token is served, that the issuer sees no storm, and that calm
//! brings a working token back.

use bearerd_proto::{Error, ErrorCode, Expiry, IssuedToken, Rules};
use fastrand::Rng;

use super::lease::{RENEWAL_LEAD, RoundTrip};
use super::policy::{Decision, FORCED_WINDOW, MAX_FORCED, Policy};
use crate::clock::{DAY, HOUR, MINUTE, Millis, Moment, SECOND};

const CUTOFF: Millis = 22 * HOUR;
const START: Millis = 20_000 * DAY;
const PLAIN: Rules = Rules {
    min_interval_ms: 0,
    daily_cutoff_ms: None,
    reissue_kills: false,
    revoke_before_reissue: false,
};
const DAILY: Rules = Rules { daily_cutoff_ms: Some(CUTOFF as u32), reissue_kills: true, ..PLAIN };
const SAME_TOKEN: Rules = Rules { min_interval_ms: 60_000, ..PLAIN };

struct World {
    rng: Rng,
    policy: Policy,
    lifetime: Millis,
    /// The issuer's clock, which is right.
    time: Millis,
    now: Moment,
    /// When each token really expires. A token's text is its index.
    expiries: Vec<Millis>,
    down_until: Millis,
    attempts: Vec<Millis>,
    served: usize,
}

impl World {
    fn new(seed: u64, rules: Rules, lifetime: Millis) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            policy: Policy::new(rules, Default::default()),
            lifetime,
            time: START,
            now: Moment { wall: START, monotonic: 0 },
            expiries: Vec::new(),
            down_until: 0,
            attempts: Vec::new(),
            served: 0,
        }
    }

    fn tick(&mut self, span: Millis) {
        self.time += span;
        self.now = Moment { wall: self.now.wall + span, monotonic: self.now.monotonic + span };
        self.policy.observe(self.now);
    }

    /// Lets time pass, with the task running.
    fn pass(&mut self, span: Millis) {
        let end = self.time + span;
        while let Some(wait) =
            self.policy.renewal_in(self.now).filter(|wait| self.time + wait < end)
        {
            self.tick(wait);
            if self.policy.renewal_in(self.now) == Some(0) {
                self.issue();
            }
        }
        self.tick((end - self.time).max(0));
    }

    fn next_token(&mut self) -> IssuedToken {
        let rules = self.policy.rules;
        let again = rules == SAME_TOKEN && self.expiries.last().is_some_and(|&end| end > self.time);
        if !again {
            let cutoff = rules
                .daily_cutoff_ms
                .map(|_| self.time + DAY - (self.time - CUTOFF).rem_euclid(DAY));
            self.expiries.push(cutoff.unwrap_or(Millis::MAX).min(self.time + self.lifetime));
        }
        // It claims a whole lifetime even for an old token, or one that the cut-off will end.
        let expiry = Expiry::In(self.lifetime / SECOND);
        IssuedToken {
            token: (self.expiries.len() - 1).to_string(),
            expiry,
            date: Some(self.time / SECOND),
        }
    }

    fn issue(&mut self) {
        let sent = self.now;
        self.attempts.push(self.time);
        let slowest = if self.rng.u8(..20) == 0 { 7 * SECOND } else { 100 };
        let (there, back) = (self.rng.i64(1..slowest), self.rng.i64(1..slowest));
        self.tick(there);
        let down = Error::new(ErrorCode::IssuerUnavailable, "down");
        let answer = if self.time < self.down_until { Err(down) } else { Ok(self.next_token()) };
        self.tick(back);
        let _ =
            self.policy.answered(&answer, RoundTrip { sent, received: self.now }, self.rng.f64());
    }

    /// A caller asks, and waits as a real one would.
    fn ask(&mut self) -> Option<String> {
        for _ in 0..6 {
            if let Some(lease) = self.policy.hand_out(self.now) {
                let expiry = self.expiries[lease.token.parse::<usize>().unwrap()];
                assert!(self.time < expiry, "served {} ms past its expiry", self.time - expiry);
                self.served += 1;
                return Some(lease.token.clone());
            }
            match self.policy.decide(self.now) {
                Decision::Issue => self.issue(),
                Decision::Wait(wait) => self.tick(wait),
                Decision::Fail(error) => {
                    assert!(error.retry_after.is_some(), "a caller is told when to come back");
                    return None;
                }
            }
        }
        None
    }

    fn restart(&mut self) {
        let stored = serde_json::to_string(&(&self.policy.history, &self.policy.lease)).unwrap();
        let (history, lease): (_, Option<_>) = serde_json::from_str(&stored).unwrap();
        self.now.monotonic = 0;
        self.policy = Policy::new(self.policy.rules, history);
        lease.into_iter().for_each(|lease| self.policy.adopt(lease, self.now));
        self.policy.observe(self.now);
        assert_eq!(self.policy.renewal_in(self.now), None, "a restart must issue nothing");
    }

    fn something_happens(&mut self) {
        match self.rng.u16(..1000) {
            0..3 => self.down_until = self.time + self.rng.i64(0..HOUR),
            3..6 => {
                let sleep = self.rng.i64(MINUTE..DAY);
                (self.time, self.now.wall) = (self.time + sleep, self.now.wall + sleep);
            }
            6..9 => self.now.wall = self.time + self.rng.i64(-10 * MINUTE..10 * MINUTE),
            9 => self.now.wall += self.rng.i64(-4 * DAY..4 * DAY),
            10..14 => self.restart(),
            14..20 => {
                for _ in 0..10 {
                    if let Some(token) = self.ask() {
                        self.policy.refused(&token, false, self.now, self.rng.f64());
                        assert!(self.policy.usable(self.now).is_none(), "a dead token is served");
                    }
                }
            }
            _ => drop(self.ask()),
        }
        self.policy.observe(self.now);
        let longest = *self.rng.choice(&[SECOND, MINUTE, 20 * MINUTE]).unwrap();
        let span = self.rng.i64(0..longest);
        self.pass(span);
    }

    fn most_attempts_within(&self, window: Millis) -> usize {
        let within = |(first, &time): (usize, &Millis)| {
            self.attempts[first..].partition_point(|&t| t < time + window)
        };
        self.attempts.iter().enumerate().map(within).max().unwrap_or(0)
    }
}

#[test]
fn weeks_of_trouble_serve_no_expired_token_and_cause_no_storm() {
    for seed in 0..20 {
        for (rules, lifetime) in
            [(DAILY, 30 * HOUR), (SAME_TOKEN, DAY), (PLAIN, HOUR), (PLAIN, 5 * MINUTE + SECOND)]
        {
            let mut world = World::new(seed, rules, lifetime);
            while world.time < START + 28 * DAY {
                world.something_happens();
            }
            assert!(world.served > 1000, "seed {seed}: only {} served", world.served);
            // An outage costs five attempts before they are a minute apart, and then ten more.
            let most = world.most_attempts_within(FORCED_WINDOW);
            assert!(most <= 17 + MAX_FORCED, "seed {seed}: {most} attempts in ten minutes");
            world.pass(2 * HOUR);
            assert!(world.ask().is_some(), "seed {seed}: no recovery");
        }
    }
}

#[test]
fn steady_use_with_a_daily_cutoff_costs_two_issuances_a_day_and_fails_no_caller() {
    for (seed, off_by) in [0, 7 * MINUTE, -7 * MINUTE, 1500].into_iter().enumerate() {
        let mut world = World::new(seed as u64, DAILY, 30 * HOUR);
        world.now.wall += off_by;
        while world.time < START + 14 * DAY {
            assert!(world.ask().is_some());
            let near = ((world.time - CUTOFF + 10 * MINUTE).rem_euclid(DAY)) < 11 * MINUTE;
            world.pass(if near { 300 } else { MINUTE });
        }
        assert_eq!(world.attempts.len(), 1 + 2 * 14, "with our clock off by {off_by} ms");
    }
}

#[test]
fn renewal_is_due_at_five_minutes_and_only_for_a_token_that_was_handed_out() {
    let mut world = World::new(0, PLAIN, HOUR);
    world.ask();
    let left = world.policy.usable(world.now).unwrap().life.left(world.now);
    assert_eq!(world.policy.renewal_in(world.now), Some(left - RENEWAL_LEAD));
    world.pass(3 * DAY);
    assert_eq!(world.attempts.len(), 2);
}

#[test]
fn the_issuers_interval_binds_every_issuance_across_restarts() {
    let mut world = World::new(0, SAME_TOKEN, DAY);
    world.down_until = START + HOUR;
    while world.time < START + 2 * HOUR {
        if let Some(token) = world.ask() {
            world.policy.refused(&token, false, world.now, 0.5);
        }
        world.restart();
        world.pass(SECOND);
    }
    assert_eq!(world.most_attempts_within(MINUTE), 1);
}

#[test]
fn a_caller_at_the_very_end_of_an_unrenewed_token_is_not_sent_the_same_one() {
    let mut world = World::new(0, SAME_TOKEN, DAY);
    world.ask();
    world.restart();
    let left = world.policy.usable(world.now).unwrap().life.left(world.now);
    world.tick(left);
    world.expiries[0] = world.time + SECOND;
    assert_eq!(world.ask().as_deref(), Some("1"));
}

#[test]
fn a_rival_costs_an_issuance_a_minute_and_service_returns_within_a_minute_of_its_end() {
    for seed in 0..20 {
        let mut world = World::new(seed, DAILY, 30 * HOUR);
        while world.time < START + HOUR {
            if let Some(token) = world.ask() {
                world.policy.refused(&token, false, world.now, world.rng.f64());
            }
            if world.rng.u8(..100) == 0 {
                world.restart();
            }
            world.pass(SECOND);
        }
        let most = world.most_attempts_within(FORCED_WINDOW);
        assert!((12..=17 + MAX_FORCED).contains(&most), "seed {seed}: {most} attempts");
        world.pass(MINUTE);
        assert!(world.ask().is_some(), "seed {seed}: no recovery");
    }
}
