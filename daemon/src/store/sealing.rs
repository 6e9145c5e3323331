//! XChaCha20-Poly1305, with the nonce in front. An LS token holds the raw app key, so
//! none may reach the disk in the clear. The account's id is bound in, so a row cannot
//! be passed off as another's.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use zeroize::Zeroizing;

use crate::secret::{SealingKey, random_bytes};

const NONCE_BYTES: usize = 24;

pub fn seal(key: &SealingKey, id: &str, text: &[u8]) -> Vec<u8> {
    let nonce = random_bytes::<NONCE_BYTES>();
    let cipher = XChaCha20Poly1305::new(key.expose().into());
    let sealed = cipher.encrypt(&nonce.into(), Payload { msg: text, aad: id.as_bytes() });
    [&nonce[..], &sealed.expect("a token is far below the cipher's limit")].concat()
}

/// `None` for another key, another account or damaged bytes.
pub fn unseal(key: &SealingKey, id: &str, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
    let cipher = XChaCha20Poly1305::new(key.expose().into());
    cipher.decrypt(nonce.into(), Payload { msg, aad: id.as_bytes() }).ok().map(Zeroizing::new)
}
