//! A program under `run --read-only` that has logged in, and a broker that would run any call.

use std::sync::mpsc::{Receiver, channel};

use bearerd::sandbox::Sandbox;
use bytes::Bytes;
use hyper::Response;

use super::catalogue::Catalogue;
use super::request::Request;
use crate::run::server::{Reply, Server};
use crate::support::{FakeBroker, FakeLs, Home, response};

pub const BLOCKED: &str = "Blocked by bearerd:";

/// How the program reaches the gateway.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    BaseUrl,
    Proxy(&'static str),
}

pub struct Scene {
    pub server: Server,
    pub token: String,
    /// The headers with the token and the keys that the program was given.
    credentials: String,
    /// The method and the target of each call that the broker has got.
    arrivals: Receiver<String>,
    pub home: Home,
    pub origin: FakeLs,
}

impl Scene {
    /// `settings` go into `config.toml`.
    pub fn at(catalogue: &Catalogue, settings: &str) -> Self {
        let (origin, issuer) = (FakeLs::start(), catalogue.issuer);
        let (home, variables, arrivals) = match catalogue.fake {
            Some(broker) => {
                let fake = FakeBroker::on(&origin, broker);
                (fake.home(), fake.broker.variables, take_any_call(&origin, fake.answerer()))
            }
            None => {
                let sandbox = Sandbox::clone(&origin);
                let arrivals = take_any_call(&origin, move |request| sandbox.answer(request));
                (Home::with_keys(&origin), ["LS_APPKEY", "LS_APPSECRETKEY"], arrivals)
            }
        };
        home.configure(format!("{settings}\n[limits.{issuer}]\ndefault = 100000"));
        let key_headers = match issuer {
            "kis" => Some(["appkey", "appsecret"]),
            "nh" => Some(["x-client-id", "x-client-secret"]),
            _ => None,
        };
        let token_path = if issuer == "kis" { "/oauth2/tokenP" } else { "/oauth2/token" };
        let mut scene = Self::log_in(origin, home, arrivals, token_path, variables);
        for (header, variable) in key_headers.into_iter().flatten().zip(variables) {
            scene.credentials += &format!("{header}: {}\r\n", scene.server.variables[variable]);
        }
        scene
    }

    /// `variables` are those of the key and the secret.
    pub fn log_in(
        origin: FakeLs,
        home: Home,
        arrivals: Receiver<String>,
        token_path: &str,
        variables: [&str; 2],
    ) -> Self {
        // NH's usual variable leads through the proxy.
        let server = Server::start(&home, &["--read-only", "--url-var=OWN_BASE_URL"]);
        let [key, secret] = variables.map(|name| &server.variables[name]);
        let keys = format!("client_id={key}&client_secret={secret}");
        let reply = server.post(token_path, "", &keys).reply().json();
        let token = reply["access_token"].as_str().or(reply["token"].as_str());
        let token = token.unwrap_or_else(|| panic!("{reply}"));
        let credentials = format!("authorization: Bearer {token}\r\n");
        Self { server, token: token.into(), credentials, arrivals, home, origin }
    }

    /// The reply, and what reached the broker.
    fn send(&self, request: &Request, way: Way) -> (Reply, Vec<String>) {
        let headers: String =
            request.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = |host: &str| {
            let (line, credentials) = (line_of(request), &self.credentials);
            format!("{line} HTTP/1.1\r\nhost: {host}\r\n{credentials}{headers}")
        };
        let body = if matches!(&*request.method, "GET" | "HEAD") { "" } else { "{}" };
        let reply = match way {
            Way::BaseUrl => self.server.send_raw(&head(&self.server.host), body).reply(),
            Way::Proxy(authority) => self.server.tunnel_raw(authority, &head(authority), body),
        };
        (reply, self.arrivals.try_iter().collect())
    }

    #[track_caller]
    pub fn assert_passes(&self, request: &Request, way: Way) {
        let (reply, arrivals) = self.send(request, way);
        assert_eq!(arrivals, [line_of(request)], "{request:?} by {way:?}: {reply:?}");
        assert_eq!(reply.status, 200, "{request:?} by {way:?}: {reply:?}");
    }

    #[track_caller]
    pub fn assert_blocked(&self, request: &Request, way: Way) -> Reply {
        let (reply, arrivals) = self.send(request, way);
        assert!(arrivals.is_empty(), "{request:?} reached the broker by {way:?}");
        // A refusal for any other cause would prove nothing of the allow-list.
        let says_so = request.method == "HEAD" || reply.body.contains(BLOCKED);
        assert!(says_so, "{request:?} by {way:?}: {reply:?}");
        reply
    }
}

fn line_of(request: &Request) -> String {
    format!("{} {}", request.method, request.target())
}

/// Leaves the token endpoints to `issue`, and reports and accepts all else.
pub fn take_any_call(
    origin: &FakeLs,
    issue: impl Fn(&hyper::Request<Bytes>) -> Response<Bytes> + Send + 'static,
) -> Receiver<String> {
    let (arrived, arrivals) = channel();
    origin.script(move |request| {
        if request.uri().path().starts_with("/oauth2/token") {
            return issue(request);
        }
        arrived.send(format!("{} {}", request.method(), request.uri())).unwrap();
        response(200, &[("content-type", "application/json")], "{}")
    });
    arrivals
}
