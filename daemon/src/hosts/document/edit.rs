//! A change to one entry, and what both formats need to make it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    /// From the top of the file down to the entry's name.
    pub keys: Vec<String>,
    /// `None` for no entry.
    pub before: Option<Fields>,
    pub after: Option<Fields>,
}

impl Edit {
    /// The entry as `file` has it.
    pub fn find<'a>(&self, file: &'a Value) -> Option<&'a Fields> {
        self.keys.iter().try_fold(file, |value, key| value.get(key))?.as_object()
    }
}

/// In the order in which people write them.
pub fn in_usual_order(fields: &Fields) -> Vec<(&String, &Value)> {
    let mut sorted: Vec<_> = fields.iter().collect();
    let first = ["type", "url", "command", "args"];
    sorted.sort_by_key(|(key, _)| first.iter().position(|it| it == key).unwrap_or(first.len()));
    sorted
}

/// How many elements at the end of both lists are the same, and so need no change.
pub fn common_end(old: &[Value], new: &[Value]) -> usize {
    old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count()
}

/// The comments that went with the values that an edit removed.
pub fn lost(mut before: Vec<String>, after: Vec<String>) -> Vec<String> {
    let mut kept = HashMap::<_, usize>::new();
    after.into_iter().for_each(|comment| *kept.entry(comment).or_default() += 1);
    before.retain(|comment| {
        kept.get_mut(comment).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    before
}
