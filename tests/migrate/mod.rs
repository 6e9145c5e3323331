//! `bearerd migrate`, and `setup --write`. No server is contacted.

mod entries;
mod files;
mod meaning;
mod setup;
mod undo;
#[cfg(windows)]
mod windows;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::Home;

const CURSOR: &str = ".cursor/mcp.json";
const CODEX: &str = ".codex/config.toml";
const CURSOR_SAMPLE: &str = include_str!("samples/cursor.json");
const CODEX_SAMPLE: &str = include_str!("samples/codex.toml");
const URL: &str = "https://a.invalid/mcp";

fn save(home: &Home, name: &str, text: &str) -> PathBuf {
    let path = home.root().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

fn text(home: &Home, name: &str) -> String {
    fs::read_to_string(home.root().join(name)).unwrap()
}

fn parsed(home: &Home, name: &str) -> Value {
    let text = text(home, name);
    if name.ends_with(".toml") {
        return toml::from_str(&text).unwrap();
    }
    let tree = jsonc_parser::cst::CstRootNode::parse(&text, &Default::default());
    tree.unwrap().to_serde_value().unwrap()
}

/// A home in which Cursor has these servers.
fn with_servers(servers: &Value) -> Home {
    let home = Home::empty();
    save(&home, CURSOR, &format!("{:#}", json!({ "mcpServers": servers })));
    home
}

fn servers(home: &Home) -> Value {
    parsed(home, CURSOR)["mcpServers"].take()
}

fn settings(home: &Home) -> Value {
    parsed(home, "bearerd/config.toml")["server"].take()
}

/// An entry that starts mcp-remote for [`URL`].
fn remote(flags: &[&str]) -> Value {
    json!({ "command": "npx", "args": ([&["-y", "mcp-remote", URL], flags].concat()) })
}

#[track_caller]
fn write(home: &Home) -> String {
    home.run(&["migrate", "--write"]).success()
}

#[track_caller]
fn token(home: &Home, url: &str) -> String {
    home.run(&["token", url]).success()
}
