//! The key, the secret and the token that a wrapped program gets. Only the gateway accepts them.

use hkdf::Hkdf;
use memchr::memmem::Finder;
use sha2::Sha256;

use crate::issuer::KeyPair;
use crate::secret::random_bytes;

/// Safe as they are in a form, a query, JSON and a header, so that they are never met encoded.
const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const SHORTEST: usize = 16;
const TOKEN_PREFIX: &str = "bearerd-read-only-";
const TOKEN_LETTERS: usize = 40;

pub struct StandIns {
    pub key: String,
    pub secret: String,
    /// Only a read-only run hands it out. Any run admits it, since programs cache their token.
    pub(super) token: String,
    /// For the key and the secret.
    finders: Box<[Finder<'static>; 2]>,
}

impl StandIns {
    /// As long as the real ones, and the same each run, since programs cache tokens by their key.
    /// Another origin gives another key, so that such a cache never brings the other's token.
    pub(super) fn derive(account_id: &str, key_pair: &KeyPair) -> Self {
        let (key, secret) = key_pair.pair();
        Self::like(account_id, key, secret)
    }

    /// For an account whose keys only the daemon has. They are new in each run.
    pub(super) fn invent(account_id: &str) -> Self {
        let key = hex::encode(random_bytes::<18>());
        Self::like(account_id, &key, &hex::encode(random_bytes::<16>()))
    }

    fn like(account_id: &str, key: &str, secret: &str) -> Self {
        let source = Hkdf::<Sha256>::new(Some(key.as_bytes()), secret.as_bytes());
        let like = |length: usize, role: &str| -> String {
            let mut bytes = vec![0; length.max(SHORTEST)];
            let purpose = format!("bearerd stand-in 1 {role} {account_id}");
            source.expand(purpose.as_bytes(), &mut bytes).expect("a value is 4096 bytes at most");
            bytes
                .iter()
                .map(|&byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]))
                .collect()
        };
        let token = TOKEN_PREFIX.to_owned() + &like(TOKEN_LETTERS, "token");
        let (key, secret) = (like(key.len(), "key"), like(secret.len(), "secret"));
        let finders = Box::new([&key, &secret].map(|text| Finder::new(text).into_owned()));
        Self { key, secret, token, finders }
    }

    pub(super) fn pair(&self) -> (&str, &str) {
        (&self.key, &self.secret)
    }

    /// Whether `text` holds the key or the secret.
    pub(super) fn show_in(&self, text: &[u8]) -> bool {
        self.finders.iter().any(|finder| finder.find(text).is_some())
    }
}
