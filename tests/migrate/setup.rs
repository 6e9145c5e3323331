//! `setup --write`.

use serde_json::json;

use super::{CODEX, CODEX_SAMPLE, CURSOR, URL, parsed, save, servers, text, with_servers};
use crate::support::{Home, assert_says};

#[test]
fn an_entry_is_added_to_a_file_or_makes_one_and_can_be_taken_back() {
    let home = Home::empty();
    save(&home, CODEX, CODEX_SAMPLE);
    for (host, file, key) in [("codex", CODEX, "mcp_servers"), ("cursor", CURSOR, "mcpServers")] {
        home.run(&["setup", host, URL, "--name", "mine", "--write"]).success();
        assert_eq!(parsed(&home, file)[key]["mine"]["args"], json!(["mcp", URL]));
        home.run(&["migrate", "--undo"]).success();
        assert_eq!(parsed(&home, file)[key].get("mine"), None);
    }
    assert_eq!(text(&home, CODEX), CODEX_SAMPLE);
}

#[test]
fn only_a_named_entry_is_replaced_and_it_keeps_its_variables() {
    let home = with_servers(
        &json!({ "a-invalid": { "command": "x", "env": { "A": "b" }, "timeout": 5 } }),
    );
    assert_says(&home.run(&["setup", "cursor", URL, "--write"]).failure(78), &["--name a-invalid"]);
    home.run(&["setup", "cursor", URL, "--write", "--name", "a-invalid"]).success();
    let entry = &servers(&home)["a-invalid"];
    let seen = json!([entry["args"], entry["env"]["A"], entry["timeout"]]);
    assert_eq!(seen, json!([["mcp", URL], "b", 5]));
}
