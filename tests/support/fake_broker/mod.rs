//! Fakes of the brokers other than LS. They follow what is known of each, and share no code with
//! its issuer. Each speaks through a [`FakeLs`], whose port, clock and faults it takes over.

mod dbsec;
mod kis;
mod kiwoom;
mod ledger;
mod nh;
mod toss;

use std::sync::{Arc, Mutex, MutexGuard};

use bearerd::sandbox::Sandbox;
use bytes::Bytes;
use hyper::{Request, Response};
use serde_json::Value;

use super::{FakeLs, Home, response};
use ledger::Call;
pub use ledger::Ledger;

/// All that differs from one broker to the next.
#[derive(Clone, Copy)]
pub struct Broker {
    /// The name of its account.
    pub name: &'static str,
    /// The variables of its key and its secret.
    pub variables: [&'static str; 2],
    /// Its code for a wrong secret.
    pub bad_secret: &'static str,
    answer: fn(&mut Ledger, &Call) -> (u16, Value),
}

impl Broker {
    /// 한국투자증권.
    pub const KIS: Self = kis::BROKER;
    /// 키움증권.
    pub const KIWOOM: Self = kiwoom::BROKER;
    /// DB증권.
    pub const DBSEC: Self = dbsec::BROKER;
    /// 토스증권.
    pub const TOSS: Self = toss::BROKER;
    /// NH투자증권.
    pub const NH: Self = nh::BROKER;
    /// Every one.
    pub const ALL: [Self; 5] = [Self::KIS, Self::KIWOOM, Self::DBSEC, Self::TOSS, Self::NH];

    /// The name of its variable that ends in `end`.
    pub fn variable(&self, end: &str) -> String {
        format!("{}_{end}", self.variables[0].split('_').next().unwrap())
    }
}

/// A running fake, with one account.
pub struct FakeBroker {
    /// Which it is.
    pub broker: Broker,
    origin: String,
    clock: Sandbox,
    ledger: Arc<Mutex<Ledger>>,
}

impl FakeBroker {
    /// The account's key.
    pub const KEY: &str = "PSfakeBrokerKeyThatOpensNothing00001";

    /// The account's secret: 180 characters with `+/=`, as at KIS.
    pub fn secret() -> String {
        "Hush+of/theFakeBroker".repeat(9)[..179].to_owned() + "="
    }

    /// Has `server` answer as `broker`.
    pub fn on(server: &FakeLs, broker: Broker) -> Self {
        let (origin, clock) = (server.origin().to_owned(), Sandbox::clone(server));
        let fake = Self { broker, origin, clock, ledger: Arc::default() };
        fake.resume(server);
        fake
    }

    /// Answers again, after a script has stood in.
    pub fn resume(&self, server: &FakeLs) {
        server.script(self.answerer());
    }

    /// What answers its requests, for a script that stands in front of it.
    pub fn answerer(&self) -> impl Fn(&Request<Bytes>) -> Response<Bytes> + Send + use<> {
        let (ledger, clock, answer) = (self.ledger.clone(), self.clock.clone(), self.broker.answer);
        move |request| {
            let call = Call { request, now: clock.now() };
            let (status, body) = answer(&mut ledger.lock().unwrap(), &call);
            response(status, &[("content-type", "application/json")], body.to_string())
        }
    }

    /// A home that has the account's keys.
    pub fn home(&self) -> Home {
        let mut home = Home::empty();
        self.give_keys(&mut home);
        home
    }

    /// Sets the account's variables in `home`.
    pub fn give_keys(&self, home: &mut Home) {
        let [key, secret] = self.broker.variables;
        home.set(key, Self::KEY).set(secret, Self::secret());
        home.set(&self.broker.variable("MARKET"), "real");
        home.set(&self.broker.variable("BASE_URL"), &self.origin);
    }

    /// Its state.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// Whether a data call with `token` would work now.
    pub fn accepts(&self, token: &str) -> bool {
        self.ledger().live(self.clock.now()).is_some_and(|(live, _)| live == token)
    }

    /// The status and the body of its reply to a data call with `token`.
    pub fn quote(&self, token: &str) -> (u16, Value) {
        let request = Request::post("/quote").header("authorization", format!("Bearer {token}"));
        let request = request.header("appkey", Self::KEY).header("appsecret", Self::secret());
        let request = request.header("x-client-id", Self::KEY);
        let request = request.header("x-client-secret", Self::secret());
        let request = &request.body(Bytes::new()).unwrap();
        (self.broker.answer)(&mut self.ledger(), &Call { request, now: self.clock.now() })
    }
}
