//! `bearerd setup`: each host's entry, as its parser and a shell read it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{BEARERD, Home, assert_says};

const URL: &str = "https://mcp.example.invalid/it's;(a)?b=`c`&d=\\e";

fn entry(home: &Home, host: &str, flags: &[&str]) -> Value {
    let text = home.run(&[&["setup", host, URL], flags].concat()).success();
    let (file, key): (Value, _) = match host {
        "codex" => (toml::from_str(&text).unwrap(), "mcp_servers"),
        "vscode" => (serde_json::from_str(&text).unwrap(), "servers"),
        _ => (serde_json::from_str(&text).unwrap(), "mcpServers"),
    };
    file[key].as_object().unwrap().values().next().unwrap().clone()
}

#[test]
fn every_host_can_run_the_bridge_and_is_told_where_its_file_is() {
    let home = Home::empty();
    for (host, place) in [
        ("claude-code", ".mcp.json"),
        ("codex", ".codex/config.toml"),
        ("claude-desktop", "claude_desktop_config.json"),
        ("cursor", ".cursor/mcp.json"),
        ("vscode", ".vscode/mcp.json"),
        ("gemini", ".gemini/settings.json"),
    ] {
        let entry = entry(&home, host, &["--bridge", "--as", "Work"]);
        let program = Path::new(entry["command"].as_str().unwrap());
        assert!(program.is_absolute());
        assert_eq!(program.canonicalize().unwrap(), Path::new(BEARERD).canonicalize().unwrap());
        assert_eq!(entry["args"], json!(["mcp", URL, "--as=work"]));
        assert_eq!(entry["env"], json!({ "BEARERD_HOME": home.paths().folder() }));
        assert_says(&home.run(&["setup", host, URL]).stderr, &[place]);
    }
    assert!(home.entries().is_empty(), "it only prints");
}

#[test]
fn the_usual_folder_needs_no_variable() {
    let mut home = Home::empty();
    home.unset("BEARERD_HOME");
    assert_eq!(entry(&home, "cursor", &[]).get("env"), None);
}

#[cfg(unix)]
#[test]
fn a_given_socket_goes_into_both_kinds_of_entry() {
    let mut home = Home::empty();
    home.unset("BEARERD_HOME").set("BEARERD_SOCKET", "/run/far away.sock");
    let variables = &entry(&home, "cursor", &[])["env"];
    assert_eq!(*variables, json!({ "BEARERD_SOCKET": "/run/far away.sock" }));
    let helper = shlex::split(entry(&home, "claude-code", &[])["headersHelper"].as_str().unwrap());
    assert_eq!(helper.unwrap()[0], "BEARERD_SOCKET=/run/far away.sock");
}

#[cfg(unix)]
#[test]
fn a_header_helper_reaches_its_folder_from_an_empty_environment() {
    let mut home = Home::empty();
    let folder = home.root().join("a \"b' $c 한");
    home.set("BEARERD_HOME", &folder);
    for (host, key) in [("claude-code", "headersHelper"), ("codex", "http_headers_helper")] {
        let entry = entry(&home, host, &[]);
        assert_eq!(entry["url"], URL);
        let helper = entry[key].as_str().unwrap();
        assert_eq!(shlex::split(helper).unwrap()[2..], ["headers", URL]);
        let mut shell = home.program("/bin/sh");
        let ran = shell.env_clear().env("HOME", home.root()).args(["-c", helper]).output().unwrap();
        home.stop();
        assert_eq!(ran.status.code(), Some(77), "{ran:?}");
        assert!(folder.join("bearerd.log").exists());
    }
}

#[test]
fn without_a_url_each_known_server_gets_a_name_of_its_own() {
    let home = Home::empty();
    assert_says(&home.run(&["setup", "cursor"]).failure(78), &["setup HOST URL"]);
    home.configure(
        "[server.'https://a.invalid/1']\n[server.'https://a.invalid/2']\nheaders.A = 'b'",
    );
    let servers = &home.run(&["setup", "Claude-Code"]).json()["mcpServers"];
    assert!(servers["a-invalid"].to_string().contains("https://a.invalid/1"));
    assert_eq!(servers["a-invalid-2"]["args"], json!(["mcp", "https://a.invalid/2"]));
}

#[test]
fn what_a_host_would_expand_is_refused() {
    let home = Home::empty();
    for (host, url) in
        [("cursor", "https://a.invalid/?a=${env:B}"), ("gemini", "https://a.invalid/$B")]
    {
        assert_says(&home.run(&["setup", host, url]).failure(78), &["%24"]);
    }
}

#[test]
fn a_wrapped_server_is_read_only_unless_orders_are_allowed() {
    let home = Home::empty();
    let setup = |flags: &[&str], of_server: &[&str]| {
        let printed =
            home.run(&[&["setup", "cursor"], flags, &["--", BEARERD], of_server].concat());
        let servers = printed.json()["mcpServers"].take();
        let arguments = servers.as_object().unwrap().values().next().unwrap()["args"].clone();
        (arguments[1].clone(), printed.stderr)
    };
    // After the `--`, the flag is the server's own.
    for (flag, said) in
        [setup(&[], &[]), setup(&["--read-only"], &[]), setup(&[], &["--allow-orders"])]
    {
        assert_eq!(flag, "--read-only");
        assert_says(&said, &["`--read-only`", "`--allow-orders`"]);
    }
    let (flag, said) = setup(&["--allow-orders"], &[]);
    assert_eq!(flag, "--");
    assert_says(&said, &["can place orders"]);
    home.run(&["setup", "cursor", "--read-only", "--allow-orders", "--", BEARERD]).failure(2);
}

/// The user must not come away thinking that a remote server is held to reads.
#[test]
fn a_remote_server_takes_neither_flag_about_orders() {
    for flag in ["--read-only", "--allow-orders"] {
        let refusal = Home::empty().run(&["setup", "cursor", URL, flag]).failure(78);
        assert_says(&refusal, &["-- COMMAND"]);
    }
}
