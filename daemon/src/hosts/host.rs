//! The MCP hosts: where each keeps its servers, and in which form.

use std::collections::BTreeMap;
use std::env::consts::FAMILY;

use bearerd_proto::{Error, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::document::{Fields, Format};
use super::entry::{Entry, Invocation};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    #[value(alias = "claude_code", alias = "claude code")]
    ClaudeCode,
    Codex,
    #[value(alias = "claude_desktop", alias = "claude desktop")]
    ClaudeDesktop,
    Cursor,
    #[value(alias = "vs-code", alias = "vs code")]
    Vscode,
    #[value(alias = "gemini-cli", alias = "gemini cli")]
    Gemini,
    #[value(alias = "open-code")]
    Opencode,
}

impl Host {
    /// Whether it can get headers from a command. That is a line for a shell, and Windows has no one way to quote that.
    pub fn takes_helper(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex) && FAMILY == "unix"
    }

    pub fn place(self) -> &'static str {
        match self {
            Self::ClaudeCode => "~/.claude.json, or a project's .mcp.json",
            Self::Codex => "~/.codex/config.toml",
            Self::ClaudeDesktop => {
                "claude_desktop_config.json, in ~/Library/Application Support/Claude on macOS. On \
                 Windows it is in %LOCALAPPDATA%\\Packages\\Claude_*\\LocalCache\\Roaming\\Claude if \
                 that has one, whichever Edit Config opens, and else in %APPDATA%\\Claude. \
                 `--write` finds it"
            }
            Self::Cursor => "~/.cursor/mcp.json, or a project's .cursor/mcp.json",
            Self::Vscode => {
                "the mcp.json that `MCP: Open User Configuration` opens, or a project's \
                 .vscode/mcp.json"
            }
            Self::Gemini => "~/.gemini/settings.json, or a project's .gemini/settings.json",
            Self::Opencode => "~/.config/opencode/opencode.json, or a project's opencode.json",
        }
    }

    /// What the commands call it.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn format(self) -> Format {
        if self == Self::Codex { Format::Toml } else { Format::Json }
    }

    /// The keys that lead to the servers in `file`.
    pub fn servers_key(self, file: &Value) -> Vec<String> {
        let is_nested = |servers: &Fields| servers.values().all(Value::is_object);
        let keys: &[&str] = match self {
            Self::Codex => &["mcp_servers"],
            Self::Vscode => &["servers"],
            // From version 2. Before it, `servers` would be a server's name.
            Self::Opencode if file["mcp"]["servers"].as_object().is_some_and(is_nested) => {
                &["mcp", "servers"]
            }
            Self::Opencode => &["mcp"],
            _ => &["mcpServers"],
        };
        keys.iter().map(|&key| key.into()).collect()
    }

    pub fn env_key(self) -> &'static str {
        if self == Self::Opencode { "environment" } else { "env" }
    }

    /// Whether the host would replace a part of `text`. None of them has a way to escape that.
    pub fn expands(self, text: &str) -> bool {
        let marks: &[&str] = match self {
            Self::ClaudeCode | Self::Cursor | Self::Vscode => &["${"],
            Self::Gemini => &["$"],
            Self::Opencode => &["{env:", "{file:"],
            Self::Codex | Self::ClaudeDesktop => &[],
        };
        marks.iter().any(|mark| text.contains(mark))
    }

    /// Makes the host pass a variable of its own on. Claude Desktop cannot, and gets a blank.
    pub fn pass_on(self, variable: &str, fields: &mut Fields) {
        let value = match self {
            Self::Codex => {
                let names = fields.entry("env_vars").or_insert(json!([])).as_array_mut();
                return names.into_iter().for_each(|names| names.push(variable.into()));
            }
            Self::ClaudeCode => format!("${{{variable}:-}}"),
            Self::Gemini => format!("${{{variable}}}"),
            Self::Cursor | Self::Vscode => format!("${{env:{variable}}}"),
            Self::Opencode => format!("{{env:{variable}}}"),
            Self::ClaudeDesktop => String::new(),
        };
        self.set_variable(variable, &value, fields);
    }

    pub fn set_variable(self, name: &str, value: &str, fields: &mut Fields) {
        let variables = fields.entry(self.env_key()).or_insert(Value::Null);
        if !variables.is_object() {
            *variables = json!({});
        }
        variables[name] = value.into();
    }

    /// Makes the entry start `run`, followed by `kept`, in which the host may expand variables.
    pub fn set_command(self, run: &Invocation, kept: &[String], fields: &mut Fields) -> Result<()> {
        let own = [&run.program].into_iter().chain(&run.arguments);
        self.check_literal(own.clone().chain(run.variables.values()))?;
        let words: Vec<_> = own.chain(kept).collect();
        if self == Self::Opencode {
            fields.insert("command".into(), json!(words));
        } else {
            fields.insert("command".into(), json!(words[0]));
            fields.insert("args".into(), json!(words[1..]));
        }
        run.variables.iter().for_each(|(name, value)| self.set_variable(name, value, fields));
        Ok(())
    }

    /// The `type` of an entry that has a command.
    pub fn local_type(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Vscode => Some("stdio"),
            Self::Opencode => Some("local"),
            Self::Codex | Self::ClaudeDesktop | Self::Gemini => None,
        }
    }

    fn check_literal<'a>(self, mut words: impl Iterator<Item = &'a String>) -> Result<()> {
        if words.any(|word| self.expands(word)) {
            let cause =
                "that host would read a part of the URL, a path or an argument as a variable";
            return Err(
                Error::setup(cause).remedy("write `$` as %24 in a URL, or use another folder")
            );
        }
        Ok(())
    }

    pub fn render(self, entries: &BTreeMap<String, Fields>) -> String {
        if self == Self::Codex {
            let table = |(name, fields)| toml_table((name, &json!(fields)));
            return entries.iter().map(table).collect::<Vec<_>>().join("\n\n");
        }
        format!("{:#}", json!({ &self.servers_key(&Value::Null)[0]: entries }))
    }

    pub fn fields(self, entry: &Entry) -> Result<Fields> {
        let mut fields = Map::new();
        match entry {
            Entry::Http { url, helper } => {
                self.check_literal([url, helper].into_iter())?;
                fields.insert("url".into(), json!(url));
                if self == Self::Codex {
                    fields.insert("http_headers_helper".into(), json!(helper));
                } else {
                    fields.insert("type".into(), json!("http"));
                    fields.insert("headersHelper".into(), json!(helper));
                }
            }
            Entry::Stdio(run) => {
                self.set_command(run, &[], &mut fields)?;
                fields.extend(self.local_type().map(|kind| ("type".into(), kind.into())));
            }
        }
        Ok(fields)
    }
}

fn toml_table((name, fields): (&String, &Value)) -> String {
    format!("[mcp_servers.{name}]\n{}", toml_pairs(fields).join("\n"))
}

/// JSON's strings and lists of strings are TOML's too, and every key here is a bare one.
fn toml_pairs(table: &Value) -> Vec<String> {
    let pair = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{key} = {{ {} }}", toml_pairs(value).join(", ")),
        _ => format!("{key} = {value}"),
    };
    table.as_object().into_iter().flatten().map(pair).collect()
}
