//! TOML.

use std::collections::{HashMap, VecDeque};

use bearerd_proto::{Error, Result};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};
use toml_parser::lexer::TokenKind;

use super::edit::{Edit, Fields, common_end, in_usual_order, lost};

/// Each takes up to a thousand bytes of the tree that keeps comments and layout.
const MAX_TOKENS: usize = 250_000;

pub fn parse(text: &str) -> Result<Value> {
    if toml_parser::Source::new(text).lex().nth(MAX_TOKENS).is_some() {
        let cause = "it has more than 250,000 words, signs and lines";
        return Err(Error::setup(cause).remedy("shorten it"));
    }
    Ok(read(tree(text)?.as_item()))
}

fn tree(text: &str) -> Result<DocumentMut> {
    // TOML lets either end of a line stand for the other, also in a string of several lines.
    // A CR before a CRLF is not TOML, and replacing would hide it from the parser.
    let text = if text.contains("\r\r\n") { text.into() } else { text.replace("\r\n", "\n") };
    text.parse().map_err(|error: toml_edit::TomlError| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        Error::setup(format!("it is not TOML: {} on line {line}", error.message()))
            .remedy("correct it")
    })
}

fn read(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| (key, read(item))).collect();
    }
    match item.clone().into_value() {
        Ok(toml_edit::Value::String(text)) => text.into_value().into(),
        Ok(toml_edit::Value::Integer(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Float(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Boolean(value)) => value.into_value().into(),
        Ok(toml_edit::Value::Array(array)) => {
            array.into_iter().map(|it| read(&it.into())).collect()
        }
        _ => Value::Null,
    }
}

pub fn edit(text: &str, edits: &[Edit]) -> Result<String> {
    let mut document = tree(text)?;
    for edit in edits {
        let Some((name, above)) = edit.keys.split_last() else { continue };
        let parent = above.iter().try_fold(document.as_item_mut(), |item, key| child(item, key));
        let Some(parent) = parent else { continue };
        let Some(fields) = &edit.after else {
            parent.as_table_like_mut().and_then(|table| table.remove(name));
            continue;
        };
        let Some(entry) = child(parent, name) else { continue };
        let before = comments(entry);
        entry.as_table_like_mut().into_iter().for_each(|table| set_fields(table, fields));
        let lost = lost(before, comments(entry));
        if let Some(table) = entry.as_table_mut() {
            table.set_implicit(false);
            put_above(table, &lost);
        }
    }
    Ok(with_line_ends_of(text, &document.to_string()))
}

/// One that is missing is made, as a table with no header of its own.
fn child<'a>(parent: &'a mut Item, key: &str) -> Option<&'a mut Item> {
    let mut table = Table::new();
    table.set_implicit(true);
    let new = if parent.is_table() { table.into() } else { table.into_inline_table().into() };
    Some(parent.as_table_like_mut()?.entry(key).or_insert(new))
}

fn set_fields(table: &mut dyn TableLike, fields: &Fields) {
    let old: Vec<_> = table.iter().map(|(key, _)| key.to_owned()).collect();
    for key in old.iter().filter(|&key| !fields.contains_key(key)) {
        table.remove(key);
    }
    for (key, value) in in_usual_order(fields) {
        let Some(item) = table.get_mut(key) else {
            table.insert(key, written(value).into());
            continue;
        };
        if read(item) == *value {
            continue;
        }
        if let (Some(fields), Some(table)) = (value.as_object(), item.as_table_like_mut()) {
            set_fields(table, fields);
        } else if let (Some(values), Some(array)) = (value.as_array(), item.as_array_mut()) {
            set_elements(array, values);
        } else {
            let mut new = written(value);
            *new.decor_mut() = item.as_value().map(|it| it.decor().clone()).unwrap_or_default();
            *item = new.into();
        }
    }
}

fn set_elements(array: &mut Array, values: &[Value]) {
    let old: Vec<_> = array.iter().map(|value| read(&value.into())).collect();
    let kept = common_end(&old, values);
    let prefix = array.get(0).and_then(|first| first.decor().prefix()?.as_str());
    let indent = prefix.and_then(|prefix| Some(prefix[prefix.rfind('\n')?..].to_owned()));
    (0..old.len() - kept).rev().for_each(|at| drop(array.remove(at)));
    for (at, value) in values[..values.len() - kept].iter().enumerate() {
        array.insert_formatted(at, written(value).decorated(indent.as_deref().unwrap_or(""), ""));
    }
    if indent.is_none() {
        array.fmt();
    }
}

fn written(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => "".into(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        // The library would write several lines, whose ends would then become the file's.
        Value::String(text) if text.contains('\n') => {
            value.to_string().replace('\x7f', r"\u007F").parse().unwrap_or_else(|_| text.into())
        }
        Value::String(text) => text.into(),
        Value::Array(values) => values.iter().map(written).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, written(value))).collect(),
    }
}

fn comments(entry: &Item) -> Vec<String> {
    let text = entry.as_table().map(|it| DocumentMut::from(it.clone()).to_string());
    let text = text.unwrap_or_default();
    let tokens = toml_parser::Source::new(&text).lex().filter(|it| it.kind() == TokenKind::Comment);
    tokens.map(|token| text[token.span().start()..token.span().end()].to_owned()).collect()
}

fn put_above(table: &mut Table, comments: &[String]) {
    if !comments.is_empty() {
        let above = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        let above = format!("{above}{}\n", comments.join("\n"));
        table.decor_mut().set_prefix(above);
    }
}

/// The library writes LF. Each line gets the end that it had, and a new one that of the first.
fn with_line_ends_of(original: &str, edited: &str) -> String {
    let mut ends = HashMap::<_, VecDeque<_>>::new();
    let mut usual = None;
    for line in original.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let (text, end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
        ends.entry(text).or_default().push_back(end);
        usual = usual.or(Some(end));
    }
    let mut end_of = |line| ends.get_mut(line).and_then(VecDeque::pop_front).or(usual);
    let mut text: String = edited.lines().flat_map(|it| [it, end_of(it).unwrap_or("\n")]).collect();
    if !original.is_empty() && !original.ends_with('\n') {
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
    }
    text
}
