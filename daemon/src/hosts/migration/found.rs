//! An entry as a host's file has it.

use std::collections::BTreeMap;
use std::path::Path;

use bearerd_proto::{Error, Result, tidy};
use serde_json::Value;

use crate::hosts::document::Fields;
use crate::hosts::host::Host;
use crate::lifecycle::detached;

pub struct Found<'a> {
    pub host: Host,
    pub name: &'a str,
    pub fields: &'a Fields,
    /// The program and its arguments. It is empty for an entry that has a URL.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl<'a> Found<'a> {
    pub fn new(host: Host, name: &'a str, fields: &'a Fields) -> Result<Self> {
        let listed = ["command", "args"].into_iter().filter_map(|key| fields.get(key));
        let words = listed.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |it| it));
        let words = words.filter(|word| !word.is_null()).map(text);
        let mut command = words.collect::<Result<Vec<_>>>()?;
        // Cursor takes a whole command line in the place of the program.
        if let [line] = &command[..]
            && !line.contains('\\')
            && !Path::new(line).is_absolute()
        {
            command = shlex::split(line).unwrap_or(command);
        }
        Ok(Self { host, name, fields, command, env: pairs(fields.get(host.env_key()))? })
    }

    /// Each variable, flag and `NAME=VALUE` argument with its value, and then each bare URL.
    pub fn named_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_name =
            |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        let arguments = self.command.iter().enumerate().filter_map(move |(at, word)| {
            let word = word.strip_prefix("--env=").unwrap_or(word);
            let next = self.command.get(at + 1).filter(|next| !next.starts_with('-'));
            match word.split_once(['=', ' ']) {
                Some((name, value)) if is_name(name) && word.contains(['=', '-']) => {
                    Some((name, value))
                }
                // What follows is a variable of a container, which has its own name.
                _ if ["-e", "--env"].contains(&word) => next
                    .filter(|it| is_name(it) && !self.env.contains_key(*it))
                    .map(|it| (&**it, "")),
                _ if word.starts_with('-') && is_name(word) => {
                    Some((word, next.map_or("", |it| it)))
                }
                _ => None,
            }
        });
        let urls = self.command.windows(2).filter(|it| {
            !it[0].starts_with("--") && url::Url::parse(&it[1]).is_ok_and(|url| url.has_host())
        });
        let variables = self.env.iter().map(|(name, value)| (&**name, &**value));
        variables.chain(arguments).chain(urls.map(|it| ("an argument", &*it[1])))
    }

    /// Whether the host or a program fills a part of `value` in, so that we cannot know it.
    pub fn is_supplied(&self, value: &str) -> bool {
        self.host.expands(value) || value.contains("${")
    }
}

fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::setup("it has a list or a table where a text belongs")),
    }
}

/// A table of texts, as variables and headers are.
pub fn pairs(table: Option<&Value>) -> Result<BTreeMap<String, String>> {
    let Some(table) = table.filter(|table| !table.is_null()) else { return Ok(BTreeMap::new()) };
    let table =
        table.as_object().ok_or_else(|| Error::setup("its variables or headers are no table"))?;
    let set = table.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| Ok((name.clone(), text(value)?))).collect()
}

/// The program or the package that `word` names, without its folder, version or extension.
pub fn program_name(word: &str) -> String {
    let name = tidy(word).rsplit(['/', '\\']).next().unwrap_or_default();
    name.split(['@', '.']).next().unwrap_or_default().to_lowercase()
}

/// Whether `word` names bearerd.
pub fn is_our_program(word: &str) -> bool {
    program_name(word) == "bearerd" || detached::program() == Path::new(word)
}

/// Whether `value` turns something on or off, is a small number, or stands for nothing. It is then
/// no secret and no address, whatever its name.
pub fn is_switch(value: &str) -> bool {
    let words = ["true", "false", "yes", "no", "on", "off", "enabled", "disabled", "auto"];
    let blanks = ["", "none", "null", "nil", "undefined"];
    let value = tidy(value);
    words.iter().chain(&blanks).any(|word| word.eq_ignore_ascii_case(value))
        || (value.len() <= 3 && value.parse::<f32>().is_ok())
}

/// The token in `value`, which `place` holds.
pub fn token(value: &str, place: &str) -> Result<String> {
    let token = tidy(value);
    let is_example = token.starts_with('<') || token.to_lowercase().starts_with("your");
    // A path, a variable or a password manager's URL says where the token is.
    let is_reference = token.starts_with(['/', '~', '.', '$', '%'])
        || ["://", ":\\"].iter().any(|mark| token.contains(mark));
    let is_visible = token.bytes().all(|byte| byte.is_ascii_graphic());
    if is_switch(token) || is_example || is_reference || !is_visible {
        return Err(Error::setup(format!("{place} does not hold a token")));
    }
    Ok(token.into())
}
