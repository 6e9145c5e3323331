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

fn log_in(home: &Home, url: &str) {
    home.run_with_input(&["login", url, "--with-token"], "pasted-token\n").success();
}

#[test]
fn every_host_can_run_the_bridge_and_is_told_where_its_file_is() {
    let home = Home::empty();
    for (host, place) in [
        ("claude-code", ".mcp.json"),
        ("codex", ".codex/config.toml"),
        ("claude-desktop", r"Packages\Claude_*\LocalCache\Roaming\Claude"),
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
    log_in(&home, URL);
    let socket = home.root().join("far away.sock");
    std::os::unix::fs::symlink(home.endpoint(), &socket).unwrap();
    let folder = home.paths().folder().to_owned();
    home.set("BEARERD_SOCKET", &socket);
    let variables = &entry(&home, "cursor", &[])["env"];
    assert_eq!(*variables, json!({ "BEARERD_HOME": folder, "BEARERD_SOCKET": socket }));
    let helper = shlex::split(entry(&home, "claude-code", &[])["headersHelper"].as_str().unwrap());
    assert_eq!(helper.unwrap()[1], format!("BEARERD_SOCKET={}", socket.display()));
}

#[cfg(unix)]
#[test]
fn a_header_helper_reaches_its_folder_from_an_empty_environment() {
    let mut home = Home::empty();
    let folder = home.root().join("a \"b' $c 한");
    home.set("BEARERD_HOME", &folder);
    log_in(&home, URL);
    for (host, key) in [("claude-code", "headersHelper"), ("codex", "http_headers_helper")] {
        let entry = entry(&home, host, &[]);
        assert_eq!(entry["url"], URL);
        let helper = entry[key].as_str().unwrap();
        assert_eq!(shlex::split(helper).unwrap()[2..], ["headers", URL]);
        let mut shell = home.program("/bin/sh");
        let ran = shell.env_clear().env("HOME", home.root()).args(["-c", helper]).output().unwrap();
        home.stop();
        assert_says(&String::from_utf8_lossy(&ran.stdout), &["Bearer pasted-token"]);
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
    assert!(servers["a"].to_string().contains("https://a.invalid/1"));
    assert_eq!(servers["a-2"]["args"], json!(["mcp", "https://a.invalid/2"]));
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

/// In a build for Wine, cargo's path to the program has no drive.
fn full_path(program: &str) -> String {
    std::path::absolute(program).unwrap().to_str().unwrap().into()
}

#[test]
fn a_wrapped_server_is_read_only_unless_orders_are_allowed() {
    let program = full_path(BEARERD);
    let home = Home::empty();
    let setup = |flags: &[&str], of_server: &[&str]| {
        let printed =
            home.run(&[&["setup", "cursor"], flags, &["--", &program], of_server].concat());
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
    home.run(&["setup", "cursor", "--read-only", "--allow-orders", "--", &program]).failure(2);
}

/// The user must not come away thinking that a remote server is held to reads.
#[test]
fn a_remote_server_takes_neither_flag_about_orders() {
    for flag in ["--read-only", "--allow-orders"] {
        let refusal = Home::empty().run(&["setup", "cursor", URL, flag]).failure(78);
        assert_says(&refusal, &["-- COMMAND"]);
    }
}

#[test]
fn a_helper_that_could_not_work_gives_way_to_the_bridge() {
    let home = Home::empty();
    assert_eq!(entry(&home, "claude-code", &[])["args"][0], "mcp");
    home.configure("[server.'https://a.invalid/mcp']\nhide_tools = ['drop*']");
    for url in ["https://a.invalid/sse", "https://a.invalid/mcp"] {
        log_in(&home, url);
        let printed = home.run(&["setup", "claude-code", url]).json();
        assert_eq!(printed["mcpServers"]["a"]["args"], json!(["mcp", url]));
    }
}

#[test]
fn the_variables_that_the_settings_name_are_passed_on() {
    let home = Home::empty();
    home.configure("[server.'https://a.invalid/']\nheader_variables.X-Key = 'A_KEY'");
    for (host, passed) in [
        ("claude-code", r#""A_KEY": "${A_KEY:-}""#),
        ("codex", r#"env_vars = ["A_KEY"]"#),
        ("vscode", r#""A_KEY": "${env:A_KEY}""#),
        ("opencode", r#""A_KEY": "{env:A_KEY}""#),
    ] {
        assert_says(&home.run(&["setup", host, "https://a.invalid/"]).success(), &[passed]);
    }
}

#[test]
fn an_entry_that_cannot_work_is_refused() {
    let program = full_path(BEARERD);
    let variable = "--token-var=A=https://a.invalid";
    for (arguments, remedy) in [
        (&["http://lan.invalid/mcp"][..], "allow_http"),
        (&["--token-var=A=http://lan.invalid", "--", &program], "allow_http"),
        (&["--account=nobody", "--", &program], "no issuer"),
        (&["--", &program, "docker", "run", "image"], "container"),
        (&["--", &program, "mcp-remote", URL], "bearerd migrate"),
        (&[variable, "--no-proxy", "--", &program], "drop `--no-proxy`"),
    ] {
        let refusal = Home::empty().run(&[&["setup", "cursor"], arguments].concat()).failure(78);
        assert_says(&refusal, &[remedy]);
    }
    let said = Home::empty().run(&["setup", "cursor", variable, "--", &program]).stderr;
    assert_says(
        &said,
        &["blocks every POST", "`--allow-orders`", "bearerd login https://a.invalid"],
    );
}

#[test]
fn an_entry_is_named_after_its_service_its_package_or_its_project() {
    let home = Home::empty();
    let name = |arguments: &[&str]| {
        let printed = home.run(&[&["setup", "cursor"], arguments].concat()).json();
        printed["mcpServers"].as_object().unwrap().keys().next().unwrap().clone()
    };
    for (url, wanted) in [
        ("https://mcp.notes.invalid/mcp", "notes"),
        ("https://docs.mcp.acme.co.invalid/sse#work", "docs-acme-work"),
        ("http://127.0.0.1:3000/mcp", "local-3000"),
    ] {
        assert_eq!(name(&[url]), wanted);
    }
    let program = full_path(BEARERD);
    for (file, wanted) in [
        ("quotes.py", "quotes"),
        ("kis_trader/server.py", "kis-trader"),
        ("ls-mcp/dist/index.js", "ls-mcp"),
        ("server.py", "broker"),
    ] {
        let path = home.root().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
        assert_eq!(name(&["--", &program, file]), wanted);
    }
    assert_eq!(name(&["--", &program, "@acme/mcp-server@latest"]), "acme");
    assert_eq!(name(&["--", &program, "stdio"]), "bearerd");
}
