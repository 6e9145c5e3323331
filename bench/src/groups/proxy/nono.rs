//! nono, which also wraps a program and opens its TLS. Here it checks a rule and injects nothing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use hyper::StatusCode;
use tempfile::TempDir;

use crate::caller::{REPLY_BYTES, Way, read_head};
use crate::peers::NONO;
use crate::process::{self, Process, wait_for};
use crate::tls::Authority;
use crate::wrapped::SYSTEM_ROOTS;
use crate::{daemon, http, wrapped};

/// It opens TLS only for a name, and only on this port.
const HOST: &str = "broker.test";
const PORT: u16 = 443;
const NO_UPDATE_CHECK: &str = "NONO_NO_UPDATE_CHECK";

pub struct Nono {
    home: TempDir,
    project: TempDir,
}

impl Nono {
    pub fn if_installed() -> Option<Self> {
        process::find(NONO).map(|_| Self { home: daemon::folder(), project: daemon::folder() })
    }

    /// Opens TLS as `run` does, and lacks only the program to wrap. It keeps no audit trail, and
    /// is spared reading each root from a folder too.
    pub fn wrapper(&self) -> Command {
        let mut command = self.sandbox("run");
        with_its_rule(command.args(["--no-audit", "--no-rollback"]));
        command.env("SSL_CERT_FILE", SYSTEM_ROOTS);
        command
    }

    /// Its quickest start, which has no proxy and becomes the program.
    pub fn bare_wrapper(&self) -> Command {
        self.sandbox("wrap")
    }

    /// `nono run` searches the working folder for files to verify, and copies its own binary to
    /// `TMPDIR`. So the one is empty, and the other is in memory.
    fn sandbox(&self, subcommand: &str) -> Command {
        let mut command = process::command(NONO, self.home.path());
        command.args([subcommand, "--silent", "--allow-cwd"]).current_dir(self.project.path());
        command.env(NO_UPDATE_CHECK, "1").env("TMPDIR", "/dev/shm");
        command
    }

    /// Its proxy alone, in front of an origin of its own.
    pub fn proxy(&self, authority: &Authority) -> (Process, Way) {
        let api = wrapped::api(&[REPLY_BYTES]);
        let route =
            move |request: &_| api(request).unwrap_or_else(|| http::empty(StatusCode::NOT_FOUND));
        http::serve_at(PORT, Some(authority.certify(HOST)), route);
        let hosts = self.home.path().join("hosts");
        fs::write(&hosts, format!("127.0.0.1 {HOST}\n")).expect("the folder is writable");
        let mut command = process::command("unshare", self.home.path());
        command.args(["--mount", "/bin/sh", "-ec", r#"mount --bind "$0" /etc/hosts; exec "$@""#]);
        command.arg(hosts).arg(process::find(NONO).expect("it is installed"));
        with_its_rule(command.args(["proxy", "--no-auth"]));
        command.env("SSL_CERT_FILE", authority.file()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Process(command.spawn().expect("it starts"));

        let mut lines = BufReader::new(process.0.stdout.as_mut().expect("it is piped")).lines();
        let mut after = |label| {
            let value = |line: String| Some(line.split_once(label)?.1.trim().to_owned());
            lines.by_ref().map_while(Result::ok).find_map(value).expect("it prints that")
        };
        let (address, roots) = (after("listening on"), after("trust bundle:"));
        wait_for(NONO, || TcpStream::connect(&address).is_ok());
        let way = Way::over_tls(&format!("{HOST}:{PORT}"), roots.as_ref()).through(&address);
        assert_opens_tls(&way);
        (process, way)
    }
}

fn with_its_rule(command: &mut Command) {
    command.args(["--allow-domain", &format!("https://{HOST}/stock/**")]);
    command.env(NO_UPDATE_CHECK, "1");
}

/// Where its rule does not apply it makes a blind tunnel, which would be no fair match.
fn assert_opens_tls(way: &Way) {
    let mut stream = way.connect();
    write!(stream, "GET /outside-the-rule HTTP/1.1\r\nhost: {HOST}\r\n\r\n").expect("it reads");
    let head = read_head(&mut BufReader::new(stream));
    assert!(head.starts_with("http/1.1 403"), "nono let a call through: {head}");
}
