//! A network of the test's own, in which servers have names and link-local addresses
//! lead to the test.

use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::assert_says;

const INSIDE: &str = "BEARERD_TEST_NETWORK";
const HOSTS: &str = "127.0.0.1 localhost mcp.test loopback.test\n169.254.7.7 link.test\n";
const SET_UP: &str = r#"PATH=$PATH:/usr/sbin
    ip link set lo up; ip address add 169.254.7.7/16 dev lo
    mount --bind "$1" /etc/hosts; shift; exec "$@""#;

/// Runs the calling test again in new namespaces, and `test` only there.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let hosts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&hosts, HOSTS).unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--net", "--mount", "sh", "-ec", SET_UP, "sh"])
        .arg(hosts.path())
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &name, "--include-ignored", "--nocapture"])
        .env(INSIDE, "1");
    // Each wait inside has its own limit, so the whole needs none.
    let output = command.output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert_says(&String::from_utf8_lossy(&output.stdout), &["1 passed"]);
}

/// TLS in front of a server. It ends with the process, which runs one test.
pub struct Front {
    /// Its port on 127.0.0.1.
    pub port: u16,
    /// The head of each request for a tunnel.
    pub tunnels: Receiver<String>,
}

impl Front {
    /// As a proxy, it takes a `CONNECT` before the handshake.
    pub fn start(behind: SocketAddr, tls: TlsAcceptor, is_proxy: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (asked, tunnels) = channel();
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                let (mut stream, tls, asked) = (BufReader::new(stream), tls.clone(), asked.clone());
                tokio::spawn(async move {
                    if is_proxy {
                        let mut head = String::new();
                        while stream.read_line(&mut head).await? > "\r\n".len() {}
                        let _ = asked.send(head);
                        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    }
                    let mut outer = tls.accept(stream).await?;
                    copy_bidirectional(&mut outer, &mut TcpStream::connect(behind).await?).await
                });
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(accept));
        Self { port, tunnels }
    }
}
