//! The HTTP client of the demo's program that has LS's real address in its source.
//!
//! Nothing may reach that address. So this client connects only to a proxy on loopback, and trusts
//! only the run's own authority: no request could be sent even if the proxy passed the tunnel on.

use std::env;
use std::error::Error as StdError;

use bearerd_proto::{Error, Result};
use reqwest::{Client, Proxy};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use crate::http;

pub const ORIGIN: &str = "https://openapi.ls-sec.co.kr:8080";

pub fn client() -> Result<Client> {
    build().map_err(|error| {
        Error::setup(format!("this program has no proxy to use: {error}"))
            .remedy("run `bearerd demo`")
    })
}

fn build() -> Result<Client, Box<dyn StdError>> {
    let proxy = Url::parse(&env::var("HTTPS_PROXY")?)?;
    if (proxy.scheme(), proxy.host_str()) != ("http", Some("127.0.0.1")) {
        return Err("HTTPS_PROXY is not on this machine".into());
    }
    // Of the files that `run` names, this one has no roots but its own.
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(env::var("NODE_EXTRA_CA_CERTS")?)?)?;
    let tls = ClientConfig::builder_with_provider(http::crypto_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    // A proxy that is given outright has no exceptions, whatever `NO_PROXY` says.
    Ok(Client::builder().proxy(Proxy::all(proxy)?).tls_backend_preconfigured(tls).build()?)
}
