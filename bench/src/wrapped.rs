//! What `run` is measured on: a broker with an account, and a wrapper around a program that waits.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::AUTHORIZATION;
use tokio_rustls::TlsAcceptor;

use crate::caller::{Call, KEY_HEADER, Way};
use crate::daemon::User;
use crate::http::{self, JSON, Request, Response};
use crate::issuer::{self, Issuer, USUAL};
use crate::process::{Process, output};
use crate::sample;

pub const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";
/// Lists its variables, and waits.
const PROGRAM: [&str; 3] = ["/bin/sh", "-c", "export -p; echo listed; read line"];
/// Only ever named to the proxy, which sends the calls to the account's base URL.
const HARD_CODED_ORIGIN: &str = "openapi.ls-sec.co.kr:8080";

/// Answers the [`sample::exchanges`] of these sizes, if the token and the body came as they should.
pub fn api(sizes: &[usize]) -> impl Fn(&Request) -> Option<Response> + Clone + use<> {
    let exchanges = sizes.iter().flat_map(|&size| sample::exchanges(size));
    let exchanges: Arc<HashMap<_, _>> =
        Arc::new(exchanges.map(|it| (it.key.clone(), it)).collect());
    let authorization = format!("Bearer {}", issuer::token(USUAL));
    move |request| {
        let exchange = exchanges.get(request.headers().get(KEY_HEADER)?.to_str().ok()?)?;
        Some(if request.headers()[AUTHORIZATION] != authorization {
            http::empty(StatusCode::UNAUTHORIZED)
        } else if *request.body() != exchange.request {
            http::empty(StatusCode::BAD_REQUEST)
        } else {
            http::typed(JSON, exchange.reply.clone())
        })
    }
}

/// An issuer that also has that [`api`].
pub fn broker(tls: Option<TlsAcceptor>, sizes: &[usize]) -> Issuer {
    Issuer::with_api(tls, api(sizes))
}

/// Each of `calls` then takes its turn from the daemon, within a limit that is too high to be met.
pub fn lift_limits(user: &User, calls: &[Call]) {
    let limits: String = calls.iter().map(|call| format!("{} = 1000000\n", call.code)).collect();
    fs::write(user.paths.config(), format!("[limits.ls]\n{limits}"))
        .expect("the folder is writable");
}

/// A wrapper whose [`PROGRAM`] has started.
pub struct Wrapped {
    pub process: Process,
    variables: HashMap<String, String>,
}

impl Wrapped {
    pub fn by_bearerd(user: &User) -> Self {
        Self::by(user.bearerd(&["run"]))
    }

    pub fn read_only(user: &User) -> Self {
        let mut command = user.bearerd(&["run", "--read-only"]);
        // It would tell of each blocked call.
        command.stderr(Stdio::null());
        Self::by(command)
    }

    pub fn by(mut wrapper: Command) -> Self {
        wrapper.arg("--").args(PROGRAM).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process(wrapper.spawn().expect("it starts"));
        let mut lines = BufReader::new(process.0.stdout.take().expect("it is piped")).lines();
        let mut variables = HashMap::new();
        loop {
            let line = lines.next().and_then(Result::ok).expect("the program starts");
            let Some((name, value)) = line.trim_start_matches("export ").split_once('=') else {
                if line == "listed" {
                    return Self { process, variables };
                }
                continue;
            };
            variables.insert(name.into(), value.trim_matches(['\'', '"']).into());
        }
    }

    /// Lets the program end, so that the wrapper clears its files.
    pub fn finish(mut self) {
        self.process.0.wait().expect("it is our child");
    }

    pub fn variable(&self, name: &str) -> &str {
        &self.variables[name]
    }

    /// What `bearerd token` prints inside a read-only run.
    pub fn stand_in_token(&self, user: &User) -> String {
        let mut command = user.keyless(&["token"]);
        output(command.env("BEARERD_SOCKET", self.variable("BEARERD_SOCKET"))).trim().into()
    }

    pub fn by_base_url(&self) -> Way {
        let url = &self.variables[&format!("LS_BASEURL_{}", USUAL.to_uppercase())];
        Way::plain(url.trim_start_matches("http://"))
    }

    pub fn through_the_proxy(&self) -> Way {
        self.through_the_proxy_to(HARD_CODED_ORIGIN)
    }

    pub fn through_the_proxy_to(&self, authority: &str) -> Way {
        Way::over_tls(authority, self.variables["SSL_CERT_FILE"].as_ref())
            .through(&self.variables["HTTPS_PROXY"])
    }
}
