//! What `run` is measured on: a broker with an account, and a wrapper around a program that waits.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use bytes::Bytes;
use tokio_rustls::TlsAcceptor;

use crate::caller::{QUOTE, Way, path_of};
use crate::daemon::User;
use crate::http::{self, JSON, Request, Response};
use crate::issuer::{Issuer, USUAL};
use crate::process::Process;

/// Lists its variables, and waits.
pub const PROGRAM: [&str; 3] = ["/bin/sh", "-c", "export -p; echo listed; read line"];
/// Only ever named to the proxy, which sends the calls to the account's base URL.
const HARD_CODED_ORIGIN: &str = "openapi.ls-sec.co.kr:8080";

/// A list of quotes, padded to `size` bytes.
pub fn rows(size: usize) -> Bytes {
    let row = r#"{"shcode":"005930","price":71000,"diff":"1.43","volume":1234567}"#;
    let rows = vec![row; size / (row.len() + 1) - 1].join(",");
    let mut text = format!(r#"{{"rsp_cd":"00000","t1102OutBlock":[{rows}]}}"#).into_bytes();
    text.resize(size, b' ');
    text.into()
}

/// Answers with the [`rows`] of these sizes.
pub fn api(sizes: &[usize]) -> impl Fn(&Request) -> Option<Response> + Clone + use<> {
    let replies: Vec<_> =
        sizes.iter().map(|&size| rows(size)).map(|it| (path_of(&it), it)).collect();
    move |request| {
        let (_, body) = replies.iter().find(|(path, _)| path == request.uri().path())?;
        Some(http::typed(JSON, body.clone()))
    }
}

/// An issuer that also has that [`api`].
pub fn broker(tls: Option<TlsAcceptor>, sizes: &[usize]) -> Issuer {
    Issuer::with_api(tls, api(sizes))
}

/// A wrapper whose [`PROGRAM`] has started.
pub struct Wrapped {
    pub process: Process,
    variables: HashMap<String, String>,
}

impl Wrapped {
    /// Each quote takes its turn from the daemon, within a limit that is too high to be met.
    pub fn by_bearerd(user: &User) -> Self {
        fs::write(user.paths.config(), format!("[limits.ls]\n{QUOTE} = 1000000"))
            .expect("the folder is writable");
        Self::by(user.bearerd(&["run"]))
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
