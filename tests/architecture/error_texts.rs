//! An error's cause and its remedy are two fields, never one text that code would have to split.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenTree};

use super::source::{Source, inside, is, list, sources, starts_with};

/// The texts with "; " in them that a `let` or a `const` has given to each name.
type Bindings = BTreeMap<String, Vec<String>>;

/// The names of the functions that return an `Error`.
fn error_makers(tokens: &[TokenTree]) -> BTreeSet<String> {
    let (mut makers, mut function) = (BTreeSet::new(), None);
    for (at, token) in tokens.iter().enumerate() {
        if is(token, "fn") {
            function = Some(tokens[at + 1].to_string());
        } else if starts_with(&tokens[at..], &["-", ">", "Error"]) {
            makers.extend(function.take());
        } else if let Some(block) = inside(token, Delimiter::Brace) {
            makers.extend(error_makers(&block));
        }
    }
    makers
}

/// The texts with "; " in them among `tokens`, written out or by name, other than remedies.
fn joined_texts(tokens: &[TokenTree], bindings: &Bindings) -> Vec<String> {
    let texts = tokens.iter().enumerate().flat_map(|(at, token)| match token {
        TokenTree::Group(_) if at > 0 && is(&tokens[at - 1], "remedy") => Vec::new(),
        TokenTree::Group(group) => joined_texts(&list(group.stream()), bindings),
        TokenTree::Ident(name) => bindings.get(&name.to_string()).cloned().unwrap_or_default(),
        _ => Vec::from_iter(Some(token.to_string()).filter(|text| text.contains("; "))),
    });
    texts.collect()
}

/// The joined texts that go into an error, and the separators that take one apart.
fn offenders(tokens: &[TokenTree], makers: &BTreeSet<String>, outer: &Bindings) -> Vec<String> {
    let (mut found, mut bindings) = (Vec::new(), outer.clone());
    for (at, token) in tokens.iter().enumerate() {
        if (is(token, "let") || is(token, "const")) && at + 1 < tokens.len() {
            let value = tokens[at + 2..].split(|token| is(token, ";")).next().unwrap();
            let is_text = |token: &TokenTree| {
                token.to_string().starts_with('"') || is(token, "format") || is(token, "match")
            };
            let texts = value.iter().any(is_text).then(|| joined_texts(value, &Bindings::new()));
            bindings.insert(tokens[at + 1].to_string(), texts.unwrap_or_default());
        }
        let TokenTree::Group(group) = token else { continue };
        let (contents, callee) = (list(group.stream()), tokens[..at].last());
        let callee = callee.map(TokenTree::to_string).unwrap_or_default();
        let makes_error = starts_with(&tokens[at.saturating_sub(4)..], &["Error", ":", ":"])
            || makers.contains(&callee)
            || ["Err", "split_once", "rsplit_once"].contains(&callee.as_str());
        if makes_error && group.delimiter() == Delimiter::Parenthesis {
            found.extend(joined_texts(&contents, &bindings));
        } else {
            found.extend(offenders(&contents, makers, &bindings));
        }
    }
    found
}

fn joined_errors(sources: &[Source]) -> BTreeSet<String> {
    let files: Vec<_> = sources.iter().map(|source| (&source.path, source.tokens())).collect();
    let makers = files.iter().flat_map(|(_, tokens)| error_makers(tokens)).collect();
    let found = files.iter().flat_map(|(path, tokens)| {
        let texts = offenders(tokens, &makers, &Bindings::new());
        texts.into_iter().map(move |text| format!("{path}: {text}"))
    });
    found.collect()
}

#[test]
fn no_error_has_its_cause_and_its_remedy_in_one_text() {
    let joined = Vec::from_iter(joined_errors(&sources()));
    assert!(joined.is_empty(), "give these their remedy with `.remedy`:\n{}", joined.join("\n"));
}

#[test]
fn a_joined_text_is_found_however_it_reaches_the_error() {
    for (code, count) in [
        (r#"fn f() { Error::setup("a").remedy("b; c"); say("d; e") }"#, 0),
        (r#"fn f() { let a = "a; b"; say(a) } fn g(a: &str) { Error::setup(a) }"#, 0),
        (r#"fn f() { Err(Error::setup("a").remedy("b; c")) }"#, 0),
        (r#"fn f() { Error::new(Busy, format!("{a}; b")) }"#, 1),
        (r#"fn f() { let text = "a; b"; if x { Error::setup(text) } }"#, 1),
        (r#"const A: &str = "a; b"; fn late(a: &str) -> Error {} fn f() { late(A) }"#, 1),
        (r#"fn f() { Err("a; b") }"#, 1),
        (r#"fn f() { error.message.split_once("; ") }"#, 1),
    ] {
        assert_eq!(joined_errors(&[Source::new("a.rs", code)]).len(), count, "{code}");
    }
}
