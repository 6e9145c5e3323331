//! Text that is fit for a URL.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// 256 random bits.
pub fn random_text() -> String {
    base64_url(crate::secret::random_bytes::<32>())
}

pub fn base64_url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
