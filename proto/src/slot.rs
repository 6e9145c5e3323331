//! Named slots of opaque text, which the daemon keeps for other programs.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Result};

/// The most that a slot holds. Escaped as JSON, any such text still fits a line.
pub const MAX_SLOT_BYTES: usize = 128 << 10;
const MAX_NAME_BYTES: usize = 256;

/// The reply to `store_load`. It has no `Debug`, since the text may hold a secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    /// `None` if the slot is empty, which differs from empty text.
    pub text: Option<String>,
}

/// Refuses a name, or a text of `bytes`, that no slot can have.
pub fn check_slot(name: &str, bytes: usize) -> Result<()> {
    let plain = name.trim() == name && !name.contains(char::is_control);
    let refusal = |cause| Error::new(ErrorCode::BadRequest, cause);
    if !plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        Err(refusal(
            "a slot's name is 1 to 256 bytes, with no control character and no space at either end",
        ))
    } else if bytes > MAX_SLOT_BYTES {
        Err(refusal("a slot holds at most 128 KiB").remedy("store less, or use a file"))
    } else {
        Ok(())
    }
}
