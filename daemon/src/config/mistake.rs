//! Where a mistake is, in words that repeat nothing from the file: a secret may have
//! been put there.

use std::path::Path;

use bearerd_proto::{Error, printable};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// What comes along from a web page or a word processor, and is hard to see.
const PASTED: [(&[char], &str); 4] = [
    (&['\r'], "the lines end in a bare carriage return: save the file with LF or CRLF"),
    (&['\u{a0}', '\u{200b}', '\u{3000}'], "the line has a no-break or other odd space: retype it"),
    (&['“', '”', '‘', '’'], "the line has curly quotes: use straight ones"),
    (&['`'], "the line has backticks: remove any Markdown fence"),
];

/// What is wrong, at a byte offset in the file.
#[derive(Clone)]
pub struct Mistake {
    pub offset: usize,
    pub error: Box<Error>,
}

impl Mistake {
    pub fn at<T>(place: &Spanned<T>, error: Error) -> Self {
        Self { offset: place.span().start, error: error.into() }
    }

    /// At the last of the nested `keys` that `table` has.
    pub fn at_key(table: &DeTable<'_>, keys: &[impl AsRef<str>], error: Error) -> Self {
        Self { offset: offset_of(table, keys).unwrap_or(0), error: error.into() }
    }

    /// A broken `rule`, at the nested `keys` of one entry.
    pub fn under(entry: &Spanned<DeValue<'_>>, keys: &[&str], rule: &str) -> Self {
        let offset = entry.get_ref().as_table().and_then(|table| offset_of(table, keys));
        Self { offset: offset.unwrap_or(entry.span().start), error: Error::setup(rule).into() }
    }

    /// The error as the user sees it, with the file and the line.
    pub fn in_file(&self, path: &Path, text: &str) -> Error {
        let before = text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count();
        let line = text.lines().nth(before).unwrap_or_default();
        let pasted = PASTED.iter().find(|(marks, _)| line.contains(*marks));
        let remedy = pasted.map(|(_, hint)| *hint).or(self.error.remedy.as_deref());
        let cause = format!("{}, line {}: {}", path.display(), before + 1, self.error.cause());
        Error::setup(printable(&cause)).remedy(printable(remedy.unwrap_or("correct that line")))
    }
}

fn offset_of(table: &DeTable<'_>, keys: &[impl AsRef<str>]) -> Option<usize> {
    let (first, rest) = keys.split_first().map(|(first, rest)| (first.as_ref(), rest))?;
    let in_any_case = || table.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(first));
    let (key, value) = table.get_key_value(first).or_else(in_any_case)?;
    let deeper = match value.get_ref() {
        DeValue::Table(inner) => offset_of(inner, rest),
        // The key of a list's item is its index.
        DeValue::Array(items) => {
            let index = rest.first().and_then(|index| index.as_ref().parse::<usize>().ok());
            index.and_then(|index| items.get(index)).map(|item| item.span().start)
        }
        _ => None,
    };
    Some(deeper.unwrap_or(key.span().start))
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        // serde quotes what it found, and then says what it expected.
        let message = error.message();
        let expected = message.rsplit_once(", expected ").map_or("", |(_, expected)| expected);
        let instead =
            |cause| Error::setup(cause).remedy(format!("write {}", in_plain_words(expected)));
        let offset = error.span().map_or(0, |span| span.start);
        let error = if message.starts_with("unknown field") {
            instead("unknown setting")
        } else if message.starts_with("unknown variant") {
            instead("unknown value")
        } else if ["invalid type", "invalid value"].iter().any(|kind| message.starts_with(kind)) {
            instead("the wrong kind of value")
        } else if message.starts_with("integer") || message.contains(" as i128") {
            Error::setup("the number is too large")
        } else {
            Error::setup(message)
        };
        Self { offset, error: error.into() }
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
