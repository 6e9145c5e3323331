//! The hosts that a program can reach: fakes under real names, on real ports, with certificates
//! from a test authority. It exists only inside a test's own namespaces.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use url::Url;

use crate::support::{Authority, FakeLs, Home, Process, isolated};

/// What [`Internet::outer_proxy`] wants to be sent: `me:pw`.
const PROXY_CREDENTIALS: &str = "Basic bWU6cHc=";

pub struct Internet {
    pub authority: Authority,
    runtime: Handle,
    /// Each host has an address of its own, since brokers share port numbers.
    addresses: Arc<Mutex<HashMap<String, Ipv4Addr>>>,
    /// All that the hosts were sent, decrypted.
    received: Arc<Mutex<Vec<u8>>>,
    /// Without this, only the outer proxy can find a host.
    is_direct: bool,
}

impl Internet {
    /// Runs `test` on a machine that resolves the hosts, and has their root in the OS's store.
    pub fn direct(test: impl FnOnce(&Self)) {
        isolated(|| {
            let (internet, store) = (Self::new(true), TempDir::new().unwrap());
            fs::copy(internet.authority.file(), store.path().join("ca-certificates.crt")).unwrap();
            let mut mount = Command::new("mount");
            Process::spawn(mount.arg("--bind").arg(store.path()).arg("/etc/ssl/certs"))
                .finish()
                .success();
            test(&internet);
        });
    }

    /// Runs `test` on a machine that needs the variables of [`Self::outer_proxy`] to reach a host.
    pub fn proxied(test: impl FnOnce(&Self)) {
        isolated(|| test(&Self::new(false)));
    }

    fn new(is_direct: bool) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        // It ends with the process, which runs one test.
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        let (addresses, received) = Default::default();
        Self { authority: Authority::generate(), runtime: handle, addresses, received, is_direct }
    }

    /// Serves `fake` at `origin`.
    pub fn publish(&self, origin: &str, fake: &FakeLs) {
        let origin = Url::parse(origin).unwrap();
        let host = origin.host_str().unwrap();
        let address = (self.address_of(host), origin.port_or_known_default().unwrap());
        let behind: SocketAddr = fake.origin().trim_start_matches("http://").parse().unwrap();
        let (tls, received) = (self.authority.certify(host), self.received.clone());
        self.listen(address.into(), move |stream| {
            let (handshake, received) = (tls.accept(stream), received.clone());
            async move {
                let (mut from_caller, mut to_caller) = tokio::io::split(handshake.await?);
                let (mut from_fake, mut to_fake) = TcpStream::connect(behind).await?.into_split();
                tokio::spawn(async move {
                    tokio::io::copy(&mut from_fake, &mut to_caller).await?;
                    to_caller.shutdown().await
                });
                let mut chunk = Vec::with_capacity(1 << 16);
                while from_caller.read_buf(&mut chunk).await? > 0 {
                    received.lock().unwrap().extend(&chunk);
                    to_fake.write_all(&chunk).await?;
                    chunk.clear();
                }
                Ok(())
            }
        });
    }

    /// Starts a company's proxy, which wants a password, and sets its user's variables in `home`.
    pub fn outer_proxy(&self, home: &mut Home) {
        let addresses = self.addresses.clone();
        let proxy = self.listen((Ipv4Addr::LOCALHOST, 0).into(), move |stream| {
            let addresses = addresses.clone();
            async move {
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while stream.read_line(&mut head).await? > "\r\n".len() {}
                if !head.contains(PROXY_CREDENTIALS) {
                    return stream.write_all(b"HTTP/1.1 407 Password\r\n\r\n").await;
                }
                let (host, port) = head.split(' ').nth(1).unwrap().split_once(':').unwrap();
                let address = addresses.lock().unwrap().get(host).copied();
                let address = (address.ok_or(io::ErrorKind::NotFound)?, port.parse().unwrap());
                let mut onward = TcpStream::connect(SocketAddr::from(address)).await?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(&mut stream, &mut onward).await.map(drop)
            }
        });
        home.set("HTTPS_PROXY", format!("http://me:pw@{proxy}"));
        home.set("SSL_CERT_FILE", self.authority.file());
    }

    /// Who has asked a broker for a token, in order: each `User-Agent`, up to its first slash.
    pub fn token_requesters(&self) -> Vec<String> {
        let received = String::from_utf8_lossy(&self.received.lock().unwrap()).to_lowercase();
        let requester = |request: &str| {
            let (head, _) = request.split_once("\r\n\r\n").unwrap();
            let (_, agent) = head.split_once("\r\nuser-agent: ").unwrap_or_default();
            agent.split(['/', '\r']).next().unwrap().to_owned()
        };
        received.split("post /oauth2/token").skip(1).map(requester).collect()
    }

    /// How often `text` was sent to any host.
    pub fn times_sent(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.received.lock().unwrap()).matches(text).count()
    }

    fn address_of(&self, host: &str) -> Ipv4Addr {
        let mut addresses = self.addresses.lock().unwrap();
        let next = Ipv4Addr::new(127, 0, 1, u8::try_from(addresses.len() + 1).unwrap());
        *addresses.entry(host.to_owned()).or_insert_with(|| {
            if self.is_direct {
                let mut hosts = OpenOptions::new().append(true).open("/etc/hosts").unwrap();
                writeln!(hosts, "{next} {host}").unwrap();
            }
            next
        })
    }

    fn listen<F: Future<Output = io::Result<()>> + Send + 'static>(
        &self,
        address: SocketAddr,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> SocketAddr {
        let listener = self.runtime.block_on(TcpListener::bind(address)).unwrap();
        let address = listener.local_addr().unwrap();
        self.runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream));
            }
        });
        address
    }
}
