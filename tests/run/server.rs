//! A wrapped server, played by the test with what `run` gave its child.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use bearerd::sandbox::{ORDER_PATH, QUOTE_PATH, TOKEN_PATH};
use serde_json::{Value, json};

use crate::support::{Home, PATIENCE, Process, shell};

const CHILD: [&str; 3] =
    shell("env; echo listed >&2; read line", "set & echo listed 1>&2 & set /p line=");
pub const ORDER: &str = "CSPAT00601";
pub const DEAD_TOKEN: &str = "IGW00121";
pub const TOO_FAST: &str = "IGW00201";
pub const FINE: &str = "00000";

pub struct Server {
    pub run: Process,
    pub variables: BTreeMap<String, String>,
    /// The `host:port` of its base URL, if it has one.
    pub host: String,
}

impl Server {
    #[track_caller]
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        Self::spawn(home.command(&[&["run"], flags, &["--"], &CHILD].concat()))
    }

    /// One that is started after `ulimit` with these options. Its child has its limit in `LIMIT`.
    #[cfg(unix)]
    pub fn under_ulimit(home: &Home, options: &str) -> Self {
        let script = format!(r#"ulimit {options}; exec "$0" run -- sh -c "$1""#);
        let child = format!("export LIMIT=$(ulimit -n); {}", CHILD[2]);
        let mut command = home.program("sh");
        command.args(["-c", &script, crate::support::BEARERD, &child]);
        Self::spawn(command)
    }

    #[track_caller]
    fn spawn(mut command: Command) -> Self {
        let mut run = Process::spawn_reading(&mut command, Stdio::piped());
        run.wait_for_message("listed");
        let listing = run.stdout();
        let pairs = listing.lines().filter_map(|line| line.split_once('='));
        let variables: BTreeMap<String, String> =
            pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let is_base_url = |name: &str| name == "LS_BASEURL" || name.ends_with("_BASE_URL");
        let mut urls = variables.iter().filter(|(name, _)| is_base_url(name));
        let url = urls.find(|(_, url)| !url.contains("nhplug.com"));
        let host = url.map_or("", |(_, url)| url.split('/').nth(2).unwrap()).into();
        Self { run, host, variables }
    }

    /// Sends `text` as it is, on a new connection.
    pub fn send_text(&self, text: &str) -> Sent {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Sent(stream)
    }

    /// Sends `head`, which ends in a line break, as it is.
    pub fn send_raw(&self, head: &str, body: &str) -> Sent {
        let length = body.len();
        self.send_text(&format!(
            "{head}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
    }

    pub fn post(&self, path: &str, headers: &str, body: &str) -> Sent {
        self.send_raw(&format!("POST {path} HTTP/1.1\r\nhost: {}\r\n{headers}", self.host), body)
    }

    pub fn stand_ins(&self) -> String {
        format!(
            "appkey={}&appsecretkey={}",
            self.variables["LS_APPKEY"], self.variables["LS_APPSECRETKEY"]
        )
    }

    #[track_caller]
    pub fn token(&self) -> String {
        let reply = self.post(TOKEN_PATH, "", &self.stand_ins()).reply();
        reply.json()["access_token"].as_str().unwrap_or_else(|| panic!("{reply:?}")).into()
    }

    pub fn begin(&self, tr: &str, token: &str) -> Sent {
        let path = if tr == ORDER { ORDER_PATH } else { QUOTE_PATH };
        let body = json!({ format!("{tr}InBlock"): { "shcode": "005930" } });
        self.post(
            path,
            &format!("authorization: Bearer {token}\r\ntr_cd: {tr}\r\n"),
            &body.to_string(),
        )
    }

    /// The `rsp_cd` of a call.
    #[track_caller]
    pub fn call(&self, tr: &str, token: &str) -> String {
        self.begin(tr, token).reply().code()
    }
}

/// A request whose reply has not been read. Dropping it is giving up.
pub struct Sent(pub TcpStream);

impl Sent {
    #[track_caller]
    pub fn reply(self) -> Reply {
        Reply::read(self.0)
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    /// All that `stream` has to give.
    #[track_caller]
    pub fn read(mut stream: impl Read) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    /// Asserts that this is the gateway's own 503, for a call that was not sent for this `cause`.
    #[track_caller]
    pub fn assert_unsent(&self, cause: &str) {
        assert!(self.status == 503 && self.body.contains(cause), "{self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn code(&self) -> String {
        self.json()["rsp_cd"].as_str().unwrap_or_else(|| panic!("{self:?}")).into()
    }
}
