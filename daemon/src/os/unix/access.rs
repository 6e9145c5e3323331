//! Whether one of our files has the owner and the mode that it should.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use rustix::process::geteuid;

use super::files::{OTHERS, OTHERS_WRITE, STICKY};

/// The cause, as the rest of a sentence that begins with "it", and the remedy.
pub fn access_flaw(found: &Metadata) -> Option<(String, String)> {
    let mode = found.mode() & 0o7777;
    let (needed, forbidden) = if found.is_dir() { (0o700, OTHERS_WRITE) } else { (0o600, OTHERS) };
    let chmod = format!("run `chmod {needed:o}` on it");
    if found.uid() != geteuid().as_raw() {
        let remedy = match found.uid() {
            0 => {
                "run bearerd as root, or take it over with `chown` if sudo or Docker made it".into()
            }
            owner => format!(
                "run bearerd as its owner: without sudo, or in a container with `--user {owner}`"
            ),
        };
        Some(("belongs to another user".into(), remedy))
    } else if found.is_dir() && mode & STICKY != 0 {
        let remedy = "set BEARERD_HOME to a folder of your own";
        Some(("is shared with other users".into(), remedy.into()))
    } else if mode & forbidden != 0 {
        Some((format!("is open to other users (mode {mode:o})"), chmod))
    } else if mode & needed != needed {
        Some((format!("is closed to its owner (mode {mode:o})"), chmod))
    } else {
        None
    }
}
