//! Hosts' files that are within 32 MiB, and would still take far more to edit.

use std::fs;

use serde_json::{Value, json};

use super::nested;
use crate::support::{Finished, Home, assert_says};

const CURSOR: &str = ".cursor/mcp.json";
const CODEX: &str = ".codex/config.toml";

/// `migrate --write`, which must leave the file as it is.
fn migrate(home: &Home, name: &str, text: &str) -> Finished {
    let path = home.root().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    let finished = home.run(&["migrate", "--write"]);
    assert!(fs::read_to_string(path).unwrap() == text);
    finished
}

#[test]
fn a_file_of_too_many_parts_is_left_out() {
    for (name, text, cause) in [
        (CURSOR, format!(r#"{{"a":[{}1]}}"#, "1,".repeat(15 << 20)), "1,000,000"),
        (CURSOR, "\n".repeat(2 << 20), "1,000,000"),
        (CODEX, format!("a = [{}]", "1,".repeat(15 << 20)), "250,000"),
        (CODEX, format!("a = {}", &nested()[..100_000]), "recurs"),
        (CODEX, format!("{}a = 1", "a.".repeat(100_000)), "recurs"),
    ] {
        assert_says(&migrate(&Home::empty().capped(), name, &text).failure(78), &[name, cause]);
    }
}

#[test]
fn a_file_that_just_keeps_to_that_limit_is_read() {
    let tables: String = (0..11_000).map(|it| format!("k{it}.a.a.a.a.a.a.a.a.a=1\n")).collect();
    for (name, text) in
        [(CURSOR, format!(r#"{{"a":[{}1]}}"#, " 1 ,".repeat(499_990))), (CODEX, tables)]
    {
        assert_says(&migrate(&Home::empty().capped(), name, &text).success(), &["nothing to move"]);
    }
}

#[test]
fn an_entry_that_is_too_large_stays() {
    let home = Home::empty().capped();
    let file = home.root().join("headers");
    fs::write(&file, "A: b\n".repeat(20_000)).unwrap();
    let remote = |flag: &str, value: Value| {
        let arguments = json!(["https://a.invalid", flag, value]);
        json!({ "command": "mcp-remote", "args": arguments, "env": { "A": "a".repeat(60_000) } })
    };
    let headers: Value = (0..30_000).map(|it| (format!("Key-{it}"), "a-key")).collect();
    for (entry, cause) in [
        (json!({ "url": "https://a.invalid", "headers": headers }), "more than 1000 values"),
        (remote("--header", json!(format!("A: {}", "${A}".repeat(20_000)))), "larger than 64 KiB"),
        (remote("--header-file", json!(file)), "larger than 64 KiB"),
    ] {
        let text = json!({ "mcpServers": { "a": entry } }).to_string();
        assert_says(&migrate(&home, CURSOR, &text).success(), &["stays  a:", cause]);
    }
}
