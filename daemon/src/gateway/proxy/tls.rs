//! The proxy's side of TLS, with the key exchange that each program prefers.
//!
//! Given several, rustls insists on P-384. For a program that began with X25519, that takes a
//! second hello and triples the time of a call on a new connection.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::Acceptor;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

use crate::gateway::inbound::Inbound;
use crate::gateway::listener::Stream;
use crate::http;

/// A configuration for each key exchange, in the library's order.
pub struct Tls(Vec<Arc<ServerConfig>>);

impl Tls {
    pub fn new(
        certificate: CertificateDer<'static>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, rustls::Error> {
        let all = http::crypto_provider();
        let key =
            Arc::new(SingleCertAndKey::from(CertifiedKey::from_der(vec![certificate], key, &all)?));
        let config_with = |&group| {
            let provider = CryptoProvider { kx_groups: vec![group], ..all.clone() };
            let mut config = ServerConfig::builder_with_provider(provider.into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_cert_resolver(key.clone());
            config.alpn_protocols = vec![b"http/1.1".into()];
            Ok(Arc::new(config))
        };
        all.kx_groups.iter().map(config_with).collect::<Result<_, _>>().map(Self)
    }

    /// `None` if the connection is evicted before the handshake ends.
    pub async fn accept<S: Stream>(
        &self,
        stream: S,
        inbound: &Inbound,
    ) -> Option<io::Result<TlsStream<S>>> {
        inbound.note_encrypted();
        tokio::select! {
            handshake = self.handshake(stream) => Some(handshake),
            () = inbound.evicted_while_idle() => None,
        }
    }

    async fn handshake<S: Stream>(&self, stream: S) -> io::Result<TlsStream<S>> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let offered = start.client_hello().named_groups().unwrap_or_default();
        let preferred = offered.iter().find_map(|&group| {
            self.0.iter().find(|config| config.crypto_provider().kx_groups[0].name() == group)
        });
        // With none in common, any configuration sends the alert that says so.
        start.into_stream(preferred.unwrap_or(&self.0[0]).clone()).await
    }
}

/// What to say of a handshake that failed, unless its connection just closed. An alert from the
/// program is taken for `distrust` of the certificate.
pub fn warning_of(error: &io::Error, distrust: &str) -> Option<String> {
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::AlertReceived(_) => distrust.into(),
        other => format!(
            "the program's TLS handshake was refused ({other}); it needs TLS 1.2 or 1.3, with \
             X25519, P-256 or P-384"
        ),
    })
}
