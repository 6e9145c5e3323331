//! Any text as a host's file. A move changes only the entries that it names, leaves nothing
//! to move, and can be undone.

use std::rc::Rc;

use bearerd_proto::Paths;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::found::Found;
use super::logins::Logins;
use super::plan::{entries, plan_file};
use super::rewrite::Rewriter;
use super::servers::Servers;
use crate::config::Config;
use crate::hosts::Host;
use crate::hosts::backup::Change;
use crate::hosts::document::Edit;
use crate::hosts::file::SettingsFile;

/// The first byte picks the host.
pub fn json(input: &[u8]) {
    let Some((&pick, text)) = input.split_first() else { return };
    let hosts = Host::value_variants();
    str::from_utf8(text)
        .into_iter()
        .for_each(|text| check(hosts[usize::from(pick) % hosts.len()], text));
}

pub fn toml(input: &[u8]) {
    str::from_utf8(input).into_iter().for_each(|text| check(Host::Codex, text));
}

/// Each line is an argument of mcp-remote.
pub fn mcp_remote(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (arguments, env): (Vec<_>, _) = (text.lines().collect(), json!({ "KEY": "a-key-0123" }));
    let entry = json!({ "command": "mcp-remote", "args": arguments, "env": env });
    check(Host::ClaudeDesktop, &format!("{:#}", json!({ "mcpServers": { "a": entry } })));
}

fn check(host: Host, text: &str) {
    let Some((Change { file, edits, .. }, servers)) = plan(host, text) else { return };
    servers.text().expect("each entry's settings were checked");
    let edited = file.edited(&edits).expect("what was planned can be written");
    let after = host.format().parse(&edited).expect("we wrote it");
    let mut wanted = file.value.clone();
    for edit in &edits {
        *edit.keys.iter().fold(&mut wanted, |value, key| &mut value[key]) = json!(edit.after);
    }
    assert_eq!(after, wanted);
    assert!(plan(host, &edited).is_none(), "{edited}");

    let reverse =
        |it: &Edit| Edit { before: it.after.clone(), after: it.before.clone(), ..it.clone() };
    let has_null = |edit: &Edit| json!(edit.before).to_string().contains("null");
    // TOML's dates are read as nulls, which it cannot write. Such an undo uses the copy.
    if !edits.iter().any(has_null) {
        let undone = host.format().edit(&edited, &Vec::from_iter(edits.iter().map(reverse)));
        assert_eq!(undone.and_then(|text| host.format().parse(&text)), Ok(file.value));
    }
}

/// `None` if nothing moves.
fn plan(host: Host, text: &str) -> Option<(Change, Servers)> {
    let folder = std::env::temp_dir().join("bearerd-fuzz-absent");
    let file =
        SettingsFile::with_text(folder.join("file"), Some(text.into()), host.format()).ok()?;
    if names_a_file(host, &file.value) {
        return None;
    }
    let (paths, config) = (Paths::in_folder(&folder), Rc::new(Config::default()));
    let servers = Servers::read(&paths, &config, Logins::default()).expect("there is no file");
    let (mut rewriter, mut changes) = (Rewriter { paths: &paths, config, servers }, Vec::new());
    plan_file(&mut rewriter, host, file, &mut changes).ok()?;
    Some((changes.pop()?, rewriter.servers))
}

/// An input may not have the machine's files read.
fn names_a_file(host: Host, file: &Value) -> bool {
    let found = entries(host, file).into_iter().flat_map(|(_, it)| Found::new(host, "", it));
    found.into_iter().any(|found| {
        found.command.iter().any(|word| word == "--header-file" || word.starts_with("@/"))
            || found.env.contains_key(super::mcp_remote_cache::CACHE_VARIABLE)
    })
}
