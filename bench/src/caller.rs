//! A lean HTTP client, which comes directly or through a proxy's tunnel.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::client::Resumption;
use rustls::crypto::ring::kx_group::X25519;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::issuer::{self, USUAL};
use crate::rounds::{Turn, quantile, turn};
use crate::sample::{self, Exchange};

/// The path and the code of one of LS's calls.
#[derive(Clone, Copy)]
pub struct Call {
    path: &'static str,
    pub code: &'static str,
}

pub const QUOTE: Call = Call { path: "/stock/market-data", code: "t1102" };
pub const ORDER: Call = Call { path: "/stock/order", code: "CSPAT00601" };
pub const REPLY_BYTES: usize = 1000;
/// Has an [`Exchange`]'s key.
pub const KEY_HEADER: &str = "tr_cont_key";

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// How a program gets to an origin.
#[derive(Clone)]
pub struct Way {
    /// The origin's `host:port`.
    authority: String,
    tls: Option<Arc<ClientConfig>>,
    /// As `HTTPS_PROXY` has it.
    proxy: Option<String>,
    token: String,
}

impl Way {
    pub fn plain(authority: &str) -> Self {
        Self { authority: authority.into(), tls: None, proxy: None, token: issuer::token(USUAL) }
    }

    /// It uses X25519, the fastest key exchange for every contender, and resumes no session.
    pub fn over_tls(authority: &str, roots: &Path) -> Self {
        let mut store = RootCertStore::empty();
        let roots = CertificateDer::pem_file_iter(roots).expect("the roots are there");
        store.add_parsable_certificates(roots.flatten());
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, as in the product")]
        let mut provider = rustls::crypto::ring::default_provider();
        // If it offered P-384 too, a rustls server would insist on that, in a second round trip.
        provider.kx_groups = vec![X25519];
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
        let mut config = builder.with_root_certificates(store).with_no_client_auth();
        config.resumption = Resumption::disabled();
        Self { tls: Some(config.into()), ..Self::plain(authority) }
    }

    pub fn through(self, proxy: &str) -> Self {
        Self { proxy: Some(proxy.into()), ..self }
    }

    /// For a program that was given another token than the account's.
    pub fn with_token(self, token: String) -> Self {
        Self { token, ..self }
    }

    pub fn connect(&self) -> Box<dyn Stream> {
        let stream = match &self.proxy {
            Some(proxy) => tunnel(proxy, &self.authority),
            None => connect(&self.authority),
        };
        let Some(config) = self.tls.clone() else { return Box::new(stream) };
        let (host, _) = self.authority.rsplit_once(':').expect("it has a port");
        let name = host.to_owned().try_into().expect("it is a host");
        let tls = ClientConnection::new(config, name).expect("the settings are whole");
        Box::new(StreamOwned::new(tls, stream))
    }
}

pub fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).expect("the contender accepts");
    stream.set_nodelay(true).expect("the socket is open");
    stream
}

fn tunnel(proxy: &str, authority: &str) -> TcpStream {
    let proxy = proxy.trim_start_matches("http://").trim_end_matches('/');
    let (password, address) = proxy.split_once('@').unwrap_or(("", proxy));
    let request = format!(
        "CONNECT {authority} HTTP/1.1\r\nhost: {authority}\r\n\
         proxy-authorization: Basic {}\r\n\r\n",
        STANDARD.encode(password)
    );
    let mut stream = connect(address);
    stream.write_all(request.as_bytes()).expect("the proxy reads");
    // Nothing follows the reply until the client has spoken, so the buffer loses nothing.
    let head = read_head(&mut BufReader::new(&stream));
    assert!(head.starts_with("http/1.1 200"), "the proxy refused: {head}");
    stream
}

/// In lower case.
pub fn read_head(stream: &mut impl BufRead) -> String {
    let mut head = String::new();
    while stream.read_line(&mut head).expect("the contender answers") > "\r\n".len() {}
    head.make_ascii_lowercase();
    head
}

/// Makes a call again and again with varied bodies, on one connection while the server keeps it.
pub struct Caller {
    way: Way,
    kept: Option<BufReader<Box<dyn Stream>>>,
    /// Each with its whole request. The next comes first.
    exchanges: VecDeque<(String, Exchange)>,
    body: Vec<u8>,
    expects_a_block: bool,
}

impl Caller {
    /// Its headers are those of Python's `requests`.
    pub fn new(way: &Way, Call { path, code }: Call, reply_bytes: usize) -> Self {
        let Way { authority, token, .. } = way;
        let with_request = |exchange: Exchange| {
            let Exchange { key, request: body, .. } = &exchange;
            let request = format!(
                "POST {path} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: python-requests/2.32.3\r\n\
                 Accept-Encoding: gzip, deflate\r\nAccept: */*\r\nConnection: keep-alive\r\n\
                 content-type: application/json; charset=utf-8\r\nauthorization: Bearer {token}\r\n\
                 tr_cd: {code}\r\ntr_cont: Y\r\n{KEY_HEADER}: {key}\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            (request, exchange)
        };
        let exchanges = sample::exchanges(reply_bytes).into_iter().map(with_request).collect();
        Self { way: way.clone(), kept: None, exchanges, body: Vec::new(), expects_a_block: false }
    }

    /// The right reply is then the refusal of `--read-only`.
    pub fn expecting_a_block(self) -> Self {
        Self { expects_a_block: true, ..self }
    }

    /// In microseconds. The reply is checked once the clock has stopped.
    pub fn time_a_call(&mut self) -> f64 {
        self.exchanges.rotate_left(1);
        let (request, exchange) = &self.exchanges[0];
        let start = Instant::now();
        let stream = self.kept.get_or_insert_with(|| BufReader::new(self.way.connect()));
        stream.get_mut().write_all(request.as_bytes()).expect("the contender reads");
        let head = read_head(stream);
        let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        self.body.resize(length.unwrap_or_else(|| panic!("no length in {head:?}")), 0);
        stream.read_exact(&mut self.body).expect("the contender answers");
        let time = start.elapsed();
        self.kept.take_if(|_| head.contains("connection: close"));
        let text = || String::from_utf8_lossy(&self.body);
        let is_right = if self.expects_a_block {
            text().contains("BEARERD403")
        } else {
            self.body == exchange.reply
        };
        assert!(is_right, "wrong reply: {head}{:.300}", text());
        time.as_secs_f64() * 1e6
    }

    /// The same on a connection of its own, whose opening counts too.
    pub fn time_a_call_anew(&mut self) -> f64 {
        let time = self.time_a_call();
        self.kept = None;
        time
    }

    pub fn median_of(&mut self, calls: usize, time: fn(&mut Self) -> f64) -> f64 {
        quantile(&(0..calls).map(|_| time(self)).collect::<Vec<_>>(), 0.5)
    }

    pub fn kept_turn(mut self, name: &str, calls: usize) -> Turn<'static> {
        turn(name, move || self.median_of(calls, Self::time_a_call))
    }
}
