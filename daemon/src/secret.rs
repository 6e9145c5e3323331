//! Values that must not be shown. They wipe themselves, and have no `Serialize`,
//! `Display` or `Debug`.

use bearerd_proto::tidy;
use hkdf::Hkdf;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

/// A shorter secret could turn up in a text by chance.
const SHORTEST_RECOGNISED: usize = 8;

/// Bytes that nobody can guess.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the OS has a source of randomness");
    bytes
}

/// Digests are compared, so that the time taken tells a guesser nothing but the length.
pub fn is_same(given: &[u8], wanted: &[u8]) -> bool {
    given.len() == wanted.len() && Sha256::digest(given) == Sha256::digest(wanted)
}

/// An app key or a secret.
#[derive(Clone)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(Zeroizing::new(text.to_owned()))
    }

    /// The text, for a request to its issuer.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `text` repeats it, as it is or as a form carries it.
    pub fn is_in(&self, text: &str) -> bool {
        self.0.len() >= SHORTEST_RECOGNISED
            && [&self.0, &self.in_a_form()].iter().any(|form| text.contains(form.as_str()))
    }

    /// `text` with `other` wherever it repeats this. A short one counts only as the whole text.
    pub fn replace_in(&self, text: &str, other: &str) -> String {
        if self.is_in(text) {
            text.replace(self.expose(), other).replace(self.in_a_form().as_str(), other)
        } else {
            (if tidy(text) == self.expose() { other } else { text }).into()
        }
    }

    fn in_a_form(&self) -> Zeroizing<String> {
        Zeroizing::new(url::form_urlencoded::byte_serialize(self.0.as_bytes()).collect())
    }
}

/// The key that seals an account's cached token. The secret cannot be had from it.
#[derive(Clone, PartialEq)]
pub struct SealingKey {
    bytes: Zeroizing<[u8; 32]>,
    fingerprint: String,
}

impl SealingKey {
    pub fn derive(key: &Secret, secret: &Secret) -> Self {
        let mut bytes = Zeroizing::new([0; 32]);
        Hkdf::<Sha256>::new(Some(key.expose().as_bytes()), secret.expose().as_bytes())
            .expand(b"bearerd token cache 1", &mut *bytes)
            .expect("32 bytes is a valid length");
        Self::new(bytes)
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        let mut bytes = Zeroizing::new([0; 32]);
        hex::decode_to_slice(text, &mut *bytes).ok()?;
        Some(Self::new(bytes))
    }

    fn new(bytes: Zeroizing<[u8; 32]>) -> Self {
        Self { fingerprint: hex::encode(&Sha256::digest(&bytes[..])[..8]), bytes }
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.bytes
    }

    /// Stands for the secret on disk.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}
