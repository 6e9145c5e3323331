//! A certificate authority that lives for one test.

use std::path::Path;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::ring::kx_group::X25519;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tempfile::NamedTempFile;
use tokio_rustls::TlsAcceptor;

/// A root that nobody trusts until `SSL_CERT_FILE` names its [`file`](Self::file).
pub struct Authority {
    root: CertifiedIssuer<'static, KeyPair>,
    file: NamedTempFile,
}

impl Authority {
    /// A root with a new key.
    pub fn generate() -> Self {
        Self::named("bearerd test root")
    }

    /// The same, with another name.
    pub fn named(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.distinguished_name.push(DnType::CommonName, name);
        let root = CertifiedIssuer::self_signed(params, new_key()).unwrap();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, root.pem()).unwrap();
        Self { root, file }
    }

    /// Its certificate, in PEM.
    pub fn file(&self) -> &Path {
        self.file.path()
    }

    /// The TLS side of a server with a certificate for `host`.
    pub fn certify(&self, host: &str) -> TlsAcceptor {
        let key = new_key();
        let mut params = CertificateParams::new([host.to_owned()]).unwrap();
        // Python 3.13 refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.root).unwrap().der().clone()];
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which no test needs")]
        let mut provider = rustls::crypto::ring::default_provider();
        // With P-384 too, rustls would cost the usual client a round trip that OpenSSL does not.
        provider.kx_groups = vec![X25519];
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
        Arc::new(config.unwrap()).into()
    }
}

/// With rcgen's default, P-384, a handshake takes many times as long, which would skew benchmarks.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}
