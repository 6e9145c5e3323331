//! Where a mistake is, in words that repeat nothing from the file: a secret may have
//! been put there.

use std::path::Path;

use bearerd_proto::{Error, printable};
use toml::de::DeTable;

/// What comes along from a web page or a word processor, and is hard to see.
const PASTED: [(&[char], &str); 3] = [
    (&['\u{a0}', '\u{200b}', '\u{3000}'], "the line has a no-break or other odd space: retype it"),
    (&['“', '”', '‘', '’'], "the line has curly quotes: use straight ones"),
    (&['`'], "the line has backticks: remove any Markdown fence"),
];

pub struct Mistake {
    offset: usize,
    what: String,
}

impl Mistake {
    pub fn at(offset: usize, what: &str) -> Self {
        Self { offset, what: what.into() }
    }

    /// At the last of the nested `keys` that `text` has.
    pub fn at_key(text: &str, keys: &[&str], what: &str) -> Self {
        let root = DeTable::parse(text).ok();
        let offset = root.and_then(|root| offset_of(root.get_ref(), keys));
        Self::at(offset.unwrap_or(0), what)
    }

    pub fn in_file(&self, path: &Path, text: &str) -> Error {
        let before = text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count();
        let line = text.lines().nth(before).unwrap_or_default();
        let pasted = PASTED.iter().find(|(marks, _)| line.contains(*marks));
        let hint = pasted.map(|(_, hint)| format!("; {hint}")).unwrap_or_default();
        let place = format!("{}, line {}", path.display(), before + 1);
        Error::setup(printable(&format!("{place}: {}{hint}", self.what)))
    }
}

fn offset_of(table: &DeTable<'_>, keys: &[&str]) -> Option<usize> {
    let (first, rest) = keys.split_first()?;
    let in_any_case = || table.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(first));
    let (key, value) = table.iter().find(|(key, _)| key.get_ref() == first).or_else(in_any_case)?;
    let deeper = value.get_ref().as_table().and_then(|inner| offset_of(inner, rest));
    Some(deeper.unwrap_or(key.span().start))
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        // serde quotes what it found, and then says what it expected.
        let message = error.message();
        let expected = message.rsplit_once(", expected ").map_or("", |(_, expected)| expected);
        let what = if message.starts_with("unknown field") {
            format!("unknown setting; expected {expected}")
        } else if message.starts_with("unknown variant") {
            format!("unknown value; expected {expected}")
        } else if ["invalid type", "invalid value"].iter().any(|kind| message.starts_with(kind)) {
            format!("the wrong kind of value; expected {}", in_plain_words(expected))
        } else if message.starts_with("integer") || message.contains(" as i128") {
            "the number is too large".into()
        } else {
            message.into()
        };
        Self { offset: error.span().map_or(0, |span| span.start), what }
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "u16" => "a number up to 65535, without quotes",
        "a boolean" => "true or false, without quotes",
        "a string" | "path string" => "text in quotes",
        "a sequence" => r#"a list, as ["a", "b"]"#,
        "a map" => r#"a table, as { name = "value" }"#,
        "struct ServerSettings" => r#"settings under a [server."URL"] line"#,
        "struct IssuerSettings" => "settings under an [issuer.NAME] line",
        "f64" => "a number, without quotes",
        other => other,
    }
}
