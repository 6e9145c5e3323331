//! Filling the templates under `packaging/`, so that a path stays a path in each format.

use std::path::Path;

use bearerd_proto::{Error, Result};

/// Replaces each `@NAME@`. It is one pass, so a value is never taken for a placeholder.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    // A checkout on Windows may have given the template CRLF.
    let template = template.replace('\r', "");
    let (mut filled, mut rest) = (String::new(), template.as_str());
    while let Some((before, after)) = rest.split_once('@') {
        let known = |&(name, value)| Some((value, after.strip_prefix(name)?.strip_prefix('@')?));
        let (value, tail): (&str, &str) =
            values.iter().find_map(|pair: &(&str, &str)| known(pair)).unwrap_or(("@", after));
        filled.extend([before, value]);
        rest = tail;
    }
    filled + rest
}

/// The text between the first `start` and the `end` that follows it.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// `path` as text that fits on one line.
pub fn text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.ok_or_else(|| unfit(path, "a control character, or is not UTF-8"))
}

/// The error for a path that a format has no way to spell.
pub fn unfit(path: &Path, fault: &str) -> Error {
    Error::setup(format!("a service cannot name {}, which has {fault}", path.display()))
        .remedy("use another path")
}
