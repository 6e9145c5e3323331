//! Whether one of our files can be used. Its ACL, which it inherits, is not examined.

use std::fs::Metadata;

/// The cause, as the rest of a sentence that begins with "it", and the remedy.
pub fn access_flaw(found: &Metadata) -> Option<(String, String)> {
    let read_only = found.is_file() && found.permissions().readonly();
    read_only.then(|| ("is read-only".into(), "run `attrib -r` on it".into()))
}
