//! JSON with comments.

use std::collections::HashMap;

use bearerd_proto::{Error, Result};
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, Scanner};
use serde_json::Value;

use super::edit::{Edit, Fields, common_end, in_usual_order, lost};

/// Each takes a few hundred bytes of the tree that keeps comments and layout.
const MAX_TOKENS: usize = 1_000_000;

pub fn parse(text: &str) -> Result<Value> {
    let mut scanner = Scanner::new(text, &Default::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok()?).take(MAX_TOKENS + 1);
    if tokens.count() + text.lines().count() > MAX_TOKENS {
        let cause = "it has more than 1,000,000 words, signs and lines";
        return Err(Error::setup(cause).remedy("shorten it"));
    }
    match tree(text)?.to_serde_value() {
        None => Ok(Fields::new().into()),
        Some(value) if value.is_object() => Ok(value),
        Some(_) => Err(Error::setup("it is not a JSON object").remedy("correct it")),
    }
}

fn tree(text: &str) -> Result<CstRootNode> {
    // No host reads these, and a guess at what they mean could move the wrong thing.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options)
        .map_err(|error| Error::setup(format!("it is not JSON: {error}")).remedy("correct it"))
}

pub fn edit(text: &str, edits: &[Edit]) -> Result<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    // The library looks for the first line's end at each edit, which is slow in a file of one line.
    let root = tree(&format!("{newline}{text}"))?;
    let mut index = Index { root: root.object_value_or_set(), properties: HashMap::new() };
    for edit in edits {
        let Some(entry) = index.property(&edit.keys) else { continue };
        match (&edit.after, entry.object_value()) {
            (Some(fields), Some(object)) => {
                let before = comments(&object.clone().into());
                set_fields(&object, fields);
                put_above(&entry, &lost(before, comments(&object.into())), newline);
            }
            _ => entry.remove(),
        }
    }
    let edited = root.to_string();
    Ok(edited.strip_prefix(newline).unwrap_or(&edited).into())
}

/// Finds properties without a search of their object for each.
struct Index<'a> {
    root: CstObject,
    properties: HashMap<&'a [String], HashMap<String, CstObjectProp>>,
}

impl<'a> Index<'a> {
    /// One that is missing is made, as an empty object.
    fn property(&mut self, keys: &'a [String]) -> Option<CstObjectProp> {
        let (name, above) = keys.split_last()?;
        let object = if above.is_empty() {
            self.root.clone()
        } else {
            self.property(above)?.object_value()?
        };
        let named = |property: CstObjectProp| Some((property.decoded_name()?, property));
        let all = || object.properties().into_iter().filter_map(named).collect();
        let known = self.properties.entry(above).or_insert_with(all).entry(name.clone());
        Some(known.or_insert_with(|| object.append(name, CstInputValue::Object(vec![]))).clone())
    }
}

fn set_fields(object: &CstObject, fields: &Fields) {
    let named = |property: CstObjectProp| (property.decoded_name().unwrap_or_default(), property);
    let old: Vec<_> = object.properties().into_iter().map(named).collect();
    // Additions come first, so that they take the layout of what they replace.
    for (name, value) in in_usual_order(fields) {
        if old.iter().all(|(known, _)| known != name) {
            object.append(name, input(value));
        }
    }
    for (name, property) in old {
        match (fields.get(&name), property.object_value(), property.array_value()) {
            (None, ..) => property.remove(),
            (Some(value), ..) if property.to_serde_value().as_ref() == Some(value) => {}
            (Some(Value::Object(fields)), Some(object), _) => set_fields(&object, fields),
            (Some(Value::Array(values)), _, Some(array)) => set_elements(&array, values),
            (Some(value), ..) => property.set_value(input(value)),
        }
    }
}

fn set_elements(array: &CstArray, values: &[Value]) {
    let nodes = array.elements();
    let old: Vec<_> = nodes.iter().map(|node| node.to_serde_value().unwrap_or_default()).collect();
    let kept = common_end(&old, values);
    for (at, value) in values[..values.len() - kept].iter().enumerate() {
        array.insert(at, input(value));
    }
    nodes.into_iter().take(old.len() - kept).for_each(CstNode::remove);
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}

fn comments(node: &CstNode) -> Vec<String> {
    match node.as_comment() {
        Some(comment) => vec![comment.raw_value()],
        None => node.children().iter().flat_map(comments).collect(),
    }
}

/// The library cannot insert a comment, so they become a part of the name's raw text.
fn put_above(entry: &CstObjectProp, comments: &[String], newline: &str) {
    let name = entry.name().and_then(|name| name.as_string_lit());
    if let Some(name) = name.filter(|_| !comments.is_empty()) {
        let line_break = format!("{newline}{}", entry.indent_text().unwrap_or_default());
        name.set_raw_value(comments.join(&line_break) + &line_break + &name.raw_value());
    }
}
