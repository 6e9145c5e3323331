//! The product's source files, as text and as tokens.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A source file without its comment lines, which may name anything as an example.
pub struct Source {
    /// From the repository's root, with `/`.
    pub path: String,
    pub code: String,
}

impl Source {
    pub fn new(path: &str, text: &str) -> Self {
        let lines: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Self { path: path.into(), code: lines.join("\n") }
    }

    /// Its tokens, without those of its `mod tests { … }`.
    pub fn tokens(&self) -> Vec<TokenTree> {
        let mut tokens = list(self.code.parse().expect(&self.path));
        let is_tests = |item: &[TokenTree]| {
            is(&item[0], "mod")
                && is(&item[1], "tests")
                && inside(&item[2], Delimiter::Brace).is_some()
        };
        if let Some(at) = tokens.windows(3).position(is_tests) {
            tokens.drain(at..at + 3);
        }
        tokens
    }
}

pub fn list(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

/// Whether the token is this word or this one punctuation mark.
pub fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// Whether `tokens` begin with these words and marks.
pub fn starts_with(tokens: &[TokenTree], texts: &[&str]) -> bool {
    tokens.len() >= texts.len() && tokens.iter().zip(texts).all(|(token, text)| is(token, text))
}

/// What the token encloses, if it is a pair of these brackets.
pub fn inside(token: &TokenTree, brackets: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == brackets => Some(list(group.stream())),
        _ => None,
    }
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

fn read(path: &str) -> Vec<Source> {
    if let Ok(entries) = fs::read_dir(root().join(path)) {
        let names = entries.map(|entry| entry.unwrap().file_name());
        return names.flat_map(|name| read(&format!("{path}/{}", name.display()))).collect();
    }
    // A fuzz target is test code, which reaches across the layers.
    if !path.ends_with(".rs") || path.ends_with("/fuzz.rs") {
        return Vec::new();
    }
    vec![Source::new(path, &fs::read_to_string(root().join(path)).unwrap())]
}

pub fn sources() -> Vec<Source> {
    let mut sources: Vec<_> =
        ["daemon/src", "client/src", "proto/src"].into_iter().flat_map(read).collect();
    assert!(sources.len() > 100, "the source is not where it was");
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    sources
}
