//! The MCP hosts: where each keeps its servers, and in which form.

use std::collections::BTreeMap;
use std::env::consts::FAMILY;

use bearerd_proto::{Error, Result};
use serde_json::{Map, Value, json};

use super::entry::Entry;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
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
                "claude_desktop_config.json (Settings > Developer > Edit Config), in \
                 ~/Library/Application Support/Claude on macOS or %APPDATA%\\Claude on Windows"
            }
            Self::Cursor => "~/.cursor/mcp.json, or a project's .cursor/mcp.json",
            Self::Vscode => {
                "the mcp.json that `MCP: Open User Configuration` opens, or a project's \
                 .vscode/mcp.json"
            }
            Self::Gemini => "~/.gemini/settings.json, or a project's .gemini/settings.json",
        }
    }

    /// What begins a variable in the host's file. None of them has a way to escape it.
    fn expands(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Vscode => Some("${"),
            Self::Gemini => Some("$"),
            Self::Codex | Self::ClaudeDesktop => None,
        }
    }

    pub fn render(self, entries: &BTreeMap<String, Entry>) -> Result<String> {
        let servers = entries.iter().map(|(name, entry)| (name.clone(), self.fields(entry)));
        let servers: Map<_, _> = servers.collect();
        let text = match self {
            Self::Codex => servers.iter().map(toml_table).collect::<Vec<_>>().join("\n\n"),
            Self::Vscode => format!("{:#}", json!({ "servers": servers })),
            _ => format!("{:#}", json!({ "mcpServers": servers })),
        };
        match self.expands().filter(|mark| text.contains(mark)) {
            Some(mark) => Err(Error::setup(format!(
                "that host would read the `{mark}` in the URL, a path or an argument as a \
                 variable"
            ))
            .remedy("write `$` as %24 in a URL, or use another folder")),
            None => Ok(text),
        }
    }

    fn fields(self, entry: &Entry) -> Value {
        match entry {
            Entry::Http { url, helper } if self == Self::Codex => {
                json!({ "url": url, "http_headers_helper": helper })
            }
            Entry::Http { url, helper } => {
                json!({ "type": "http", "url": url, "headersHelper": helper })
            }
            Entry::Stdio(run) => {
                let mut fields = json!({ "command": run.program, "args": run.arguments });
                if matches!(self, Self::ClaudeCode | Self::Cursor | Self::Vscode) {
                    fields["type"] = "stdio".into();
                }
                if !run.variables.is_empty() {
                    fields["env"] = json!(run.variables);
                }
                fields
            }
        }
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
