//! The tools that `hide_tools` keeps from the host: left out of lists, and refused when called.

use serde::Deserialize;

use super::message::{Message, Raw};

/// A tool, or the `params` of a call. A `name` given twice does not parse.
#[derive(Deserialize)]
struct Named {
    name: String,
}

/// Globs in lower case, in which `*` stands for any text.
pub struct HiddenTools(Vec<String>);

impl HiddenTools {
    pub fn new(globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| glob.to_lowercase()).collect())
    }

    /// A name that cannot be read might be a hidden one to the server, so it counts as one.
    fn hides(&self, named: Option<Named>) -> bool {
        let name = named.map(|named| named.name.trim().to_lowercase());
        name.is_none_or(|name| self.0.iter().any(|glob| matches(glob, &name)))
    }

    pub fn forbids(&self, message: &Message) -> bool {
        !self.0.is_empty() && message.method() == "tools/call" && self.hides(message.view())
    }

    /// The `reply` to `request`, without hidden tools. A page that ends up empty keeps its cursor.
    pub fn filter(&self, request: &Message, reply: Message) -> Message {
        if self.0.is_empty() || request.method() != "tools/list" {
            return reply;
        }
        let result = reply.body();
        let Some(mut tools) = result.get::<Vec<Raw>>("tools") else { return reply };
        tools.retain(|tool| !self.hides(serde_json::from_str(tool.get()).ok()));
        reply.with_body(&result.with("tools", &tools))
    }
}

fn matches(glob: &str, name: &str) -> bool {
    let Some((starred, end)) = glob.rsplit_once('*') else { return glob == name };
    let mut parts = starred.split('*');
    let between = name.strip_suffix(end).and_then(|rest| rest.strip_prefix(parts.next()?));
    between
        .and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
