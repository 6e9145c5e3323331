//! What every fake broker keeps of its one account, and how it reads a request.

use std::sync::atomic::{AtomicU64, Ordering};

use bearerd::clock::{DAY, HOUR, MINUTE, Millis, SECOND};
use bytes::Bytes;
use hyper::Request;
use serde_json::Value;

use super::FakeBroker;

/// One account's token and counts.
#[derive(Default)]
pub struct Ledger {
    /// The latest token and its end. `None` is a token that died early.
    pub token: Option<(String, Millis)>,
    /// Data calls with that token are refused, though it has not ended.
    pub is_refused: bool,
    /// When a token was last given, new or not.
    pub last_grant: Option<Millis>,
    /// Requests for a token.
    pub attempts: u64,
    /// Those that got one.
    pub grants: u64,
    /// Data calls that ran.
    pub quotes: u64,
    /// Requests that came too soon, of either kind.
    pub too_fast: u64,
    /// Whether it is the paper market.
    pub is_virtual: bool,
    recent_calls: Vec<Millis>,
}

impl Ledger {
    pub(super) fn live(&self, now: Millis) -> Option<(String, Millis)> {
        self.token.clone().filter(|&(_, end)| now < end && !self.is_refused)
    }

    pub(super) fn takes(&self, call: &Call) -> bool {
        let sent = call.header("authorization").strip_prefix("Bearer ");
        self.live(call.now).is_some_and(|(token, _)| sent == Some(&token))
    }

    /// A token of 24 hours: the live one if it is younger than `reused_for`, or else a new one.
    pub(super) fn grant(&mut self, now: Millis, reused_for: Millis) -> (String, Millis) {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let new = || {
            let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
            (format!("token-of-a-fake-broker-{serial:08}"), (now + DAY) / SECOND * SECOND)
        };
        let token = self.live(now).filter(|(_, end)| now < end - DAY + reused_for);
        self.is_refused = false;
        self.record_grant(now, token.unwrap_or_else(new))
    }

    pub(super) fn record_grant(
        &mut self,
        now: Millis,
        token: (String, Millis),
    ) -> (String, Millis) {
        (self.grants, self.last_grant) = (self.grants + 1, Some(now));
        self.token.insert(token).clone()
    }

    pub(super) fn revoke(&mut self, token: &str) -> bool {
        self.token.take_if(|(live, _)| live == token).is_some()
    }

    pub(super) fn granted_within_a_minute(&mut self, now: Millis) -> bool {
        let too_soon = self.last_grant.is_some_and(|time| now - time < MINUTE);
        self.too_fast += u64::from(too_soon);
        too_soon
    }

    /// Runs a data call, unless `per_second` have run in the last second.
    pub(super) fn admits(&mut self, now: Millis, per_second: usize) -> bool {
        self.recent_calls.retain(|time| now - time < SECOND);
        let admitted = self.recent_calls.len() < per_second;
        self.recent_calls.extend(admitted.then_some(now));
        *if admitted { &mut self.quotes } else { &mut self.too_fast } += 1;
        admitted
    }
}

pub struct Call<'a> {
    pub request: &'a Request<Bytes>,
    pub now: Millis,
}

impl Call<'_> {
    pub fn path(&self) -> &str {
        self.request.uri().path()
    }

    pub fn header(&self, name: &str) -> &str {
        self.request.headers().get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn body_of_type(&self, kind: &str) -> &[u8] {
        let fits = self.request.method() == "POST" && self.header("content-type").starts_with(kind);
        if fits { self.request.body() } else { &[] }
    }

    pub fn json(&self, field: &str) -> String {
        let body = serde_json::from_slice::<Value>(self.body_of_type("application/json"));
        body.unwrap_or_default()[field].as_str().unwrap_or_default().into()
    }

    pub fn form(&self, field: &str) -> String {
        form_field(self.body_of_type("application/x-www-form-urlencoded"), field)
    }

    pub fn query(&self, field: &str) -> String {
        form_field(self.request.uri().query().unwrap_or_default().as_bytes(), field)
    }
}

fn form_field(form: &[u8], field: &str) -> String {
    url::form_urlencoded::parse(form).find(|(name, _)| name == field).unwrap_or_default().1.into()
}

pub fn is_pair(key: &str, secret: &str) -> bool {
    key == FakeBroker::KEY && secret == FakeBroker::secret()
}

/// `time` as a clock in Korea shows it.
pub fn in_korea(time: Millis, format: &str) -> String {
    jiff::Timestamp::from_millisecond(time + 9 * HOUR).unwrap().strftime(format).to_string()
}
