//! A wrapped program's way through the proxy. It connects to nothing but that proxy.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bearerd::sandbox::{ORDER_PATH, QUOTE_PATH, TOKEN_PATH};
use rustls::crypto::SupportedKxGroup;
use rustls::crypto::ring::DEFAULT_KX_GROUPS;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;

use super::server::{ORDER, Reply, Server};
use crate::support::PATIENCE;

pub const LS: &str = "openapi.ls-sec.co.kr:8080";

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

/// `USER:PASSWORD` and `HOST:PORT` in a proxy's URL.
fn split_proxy(url: &str) -> (&str, &str) {
    url.trim_start_matches("http://").split_once('@').unwrap()
}

fn ask(proxy: &str, line: &str, credentials: Option<&str>, headers: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(proxy)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    let proof =
        credentials.map(|it| format!("proxy-authorization: Basic {}\r\n", STANDARD.encode(it)));
    write!(stream, "{line} HTTP/1.1\r\n{}{headers}\r\n", proof.unwrap_or_default())?;
    Ok(stream)
}

fn connect(
    proxy: &str,
    authority: &str,
    credentials: Option<&str>,
) -> io::Result<(u16, TcpStream)> {
    let mut stream = ask(proxy, &format!("CONNECT {authority}"), credentials, "")?;
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    Ok((String::from_utf8_lossy(&head[9..12]).parse().unwrap(), stream))
}

/// TLS to `authority` through a tunnel of the proxy at `url`, with the roots in `file`.
pub fn open_tunnel(url: &str, authority: &str, file: &str) -> io::Result<Tls> {
    open_offering(url, authority, file, DEFAULT_KX_GROUPS)
}

/// The same, from a program that has these key exchanges, in this order.
pub fn open_offering(
    url: &str,
    authority: &str,
    file: &str,
    groups: &[&'static dyn SupportedKxGroup],
) -> io::Result<Tls> {
    let (credentials, proxy) = split_proxy(url);
    let (status, stream) = connect(proxy, authority, Some(credentials))?;
    assert_eq!(status, 200);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_file_iter(file).unwrap().flatten());
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which no test needs")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups = groups.to_vec();
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    let host = authority.rsplit_once(':').unwrap().0.to_owned().try_into().unwrap();
    let mut tls = StreamOwned::new(ClientConnection::new(config.into(), host).unwrap(), stream);
    tls.conn.complete_io(&mut tls.sock).map(|_| tls)
}

impl Server {
    /// `USER:PASSWORD` and `HOST:PORT` of the proxy.
    pub fn proxy(&self) -> (&str, &str) {
        split_proxy(&self.variables["HTTPS_PROXY"])
    }

    /// Sends the proxy a request line and `headers`, with `credentials` if there are any.
    pub fn ask_proxy(&self, line: &str, credentials: Option<&str>, headers: &str) -> TcpStream {
        ask(self.proxy().1, line, credentials, headers).unwrap()
    }

    /// The status of the reply to a `CONNECT`, and the connection.
    pub fn connect_as(&self, authority: &str, credentials: Option<&str>) -> (u16, TcpStream) {
        connect(self.proxy().1, authority, credentials).unwrap()
    }

    /// TLS to `authority` through a tunnel, with the roots in `file`.
    pub fn open_trusting(&self, authority: &str, file: &str) -> io::Result<Tls> {
        open_tunnel(&self.variables["HTTPS_PROXY"], authority, file)
    }

    /// The same with the roots that the program was given.
    #[track_caller]
    pub fn open(&self, authority: &str) -> Tls {
        self.open_trusting(authority, &self.variables["SSL_CERT_FILE"]).unwrap()
    }

    /// Sends `head`, which ends in a line break, through a new tunnel.
    #[track_caller]
    pub fn tunnel_raw(&self, authority: &str, head: &str, body: &str) -> Reply {
        let (mut tls, length) = (self.open(authority), body.len());
        write!(tls, "{head}connection: close\r\ncontent-length: {length}\r\n\r\n{body}").unwrap();
        Reply::read(tls)
    }

    #[track_caller]
    pub fn tunnel_post(&self, authority: &str, path: &str, headers: &str, body: &str) -> Reply {
        let head = format!("POST {path} HTTP/1.1\r\nhost: {authority}\r\n{headers}");
        self.tunnel_raw(authority, &head, body)
    }

    /// A token from LS's own origin, for the form `keys`.
    #[track_caller]
    pub fn tunnel_token(&self, keys: &str) -> String {
        let reply = self.tunnel_post(LS, TOKEN_PATH, "", keys);
        reply.json()["access_token"].as_str().unwrap_or_else(|| panic!("{reply:?}")).into()
    }

    /// The `rsp_cd` of a call to LS's own origin.
    #[track_caller]
    pub fn tunnel_call(&self, tr: &str, token: &str) -> String {
        let path = if tr == ORDER { ORDER_PATH } else { QUOTE_PATH };
        let body = json!({ format!("{tr}InBlock"): { "shcode": "005930" } }).to_string();
        let headers = format!("authorization: Bearer {token}\r\ntr_cd: {tr}\r\n");
        self.tunnel_post(LS, path, &headers, &body).code()
    }
}
