//! What each kind of entry becomes.

use serde_json::{Value, json};

use super::{
    CURSOR, URL, parsed, remote, save, servers, settings, text, token, with_servers, write,
};
use crate::support::{Home, assert_says};

fn with_token(token: &str) -> Value {
    json!({ "url": URL, "headers": { "Authorization": format!("Bearer {token}") } })
}

#[test]
fn every_launcher_of_mcp_remote_is_known() {
    let launchers = [
        "npx mcp-remote@0.18.3",
        "cmd /c npx.cmd -y mcp-remote",
        "/opt/bin/bunx mcp-remote",
        "pnpm dlx mcp-remote@latest",
        "npm exec --yes mcp-remote --",
        "npx -p mcp-remote@latest mcp-remote",
        r"C:\npm\mcp-remote.cmd",
        "node /lib/node_modules/mcp-remote/dist/proxy.js",
    ];
    let entry = |line: &'static str| {
        let words: Vec<_> = line.split(' ').chain([URL]).collect();
        (line, json!({ "command": words[0], "args": words[1..] }))
    };
    for line in launchers {
        let home = with_servers(&[entry(line)].into_iter().collect());
        assert_says(&write(&home), &["Next: run `bearerd login`", "restart cursor"]);
        assert_eq!(servers(&home)[line]["args"], json!(["mcp", URL]), "{line}");
        assert_eq!(settings(&home), json!({ URL: {} }));
    }
}

#[test]
fn flags_become_settings_and_a_client_secret_stays_in_the_entry() {
    let client = r#"{"client_id":"app","client_secret":"hush-hush"}"#;
    let flags = "3334 --transport sse-only --ignore-tool drop* --resource https://a.invalid/ \
                 --authorize-param audience=x --header X-Team:blue --static-oauth-client-metadata";
    let mut flags: Vec<_> = flags.split(' ').collect();
    flags.extend([r#"{"scope":"a b"}"#, "--static-oauth-client-info", client]);
    let home = with_servers(&json!({ "a": remote(&flags) }));
    home.configure("# mine\n[server.'https://b.invalid/']\nclient_name  = 'x'\n");
    assert!(!write(&home).contains("hush"));
    let variable = "MCP_A_INVALID_CLIENT_SECRET";
    let expected = json!({
        "client_id": "app", "client_secret_variable": variable, "scopes": ["a", "b"],
        "redirect_host": "localhost", "redirect_port": 3334, "redirect_path": "/oauth/callback",
        "hide_tools": ["drop*"], "resource": "https://a.invalid/", "headers": { "X-Team": "blue" },
        "authorize_parameters": { "audience": "x" },
    });
    assert_eq!(settings(&home)[URL], expected);
    assert_eq!(servers(&home)["a"]["env"][variable], "hush-hush");
    let config = text(&home, "bearerd/config.toml");
    assert!(config.starts_with("# mine\n[server.'https://b.invalid/']\nclient_name  = 'x'\n"));
}

#[test]
fn two_servers_never_share_a_secrets_variable() {
    let entry = |url: &str| {
        let client = r#"{"client_id":"app","client_secret":"${SECRET}"}"#;
        let arguments = [url, "--static-oauth-client-info", client];
        json!({ "command": "mcp-remote", "args": arguments, "env": { "SECRET": url } })
    };
    let home = with_servers(&json!({ "a": entry(URL), "b": entry("https://b.invalid/") }));
    write(&home);
    assert_eq!(settings(&home)[URL]["client_secret_variable"], "SECRET");
    let other = &settings(&home)["https://b.invalid/"]["client_secret_variable"];
    assert_eq!(other, "MCP_B_INVALID_CLIENT_SECRET");
    assert_eq!(servers(&home)["b"]["env"][other.as_str().unwrap()], "https://b.invalid/");
}

#[test]
fn different_tokens_get_labels_and_replace_no_login() {
    let mut through_variable = remote(&["--header", "Authorization:${AUTH}"]);
    through_variable["env"] = json!({ "AUTH": "Bearer second-token" });
    let home = with_servers(&json!({
        "a": with_token("first-token"), "b": through_variable, "c": with_token("\u{a0}second-token "),
        "d": { "url": URL, "headers": { "X-API-Key": "third-token" } },
    }));
    home.run_with_input(&["login", URL, "--with-token"], "first-token\n").success();
    home.stop();
    assert!(!write(&home).contains("-token"));
    assert!(!(text(&home, CURSOR) + &text(&home, "bearerd/config.toml")).contains("-token"));
    assert_eq!(servers(&home)["a"]["args"], json!(["mcp", URL]));
    assert_eq!(servers(&home)["c"]["args"], json!(["mcp", URL, "--as=b"]));
    assert_eq!(settings(&home)[format!("{URL}#d")], json!({ "token_header": "X-API-Key" }));

    save(&home, CURSOR, &json!({ "mcpServers": { "b": with_token("fourth-token") } }).to_string());
    write(&home);
    for (label, number) in [("", "first"), ("b", "second"), ("d", "third"), ("b-2", "fourth")] {
        assert_eq!(token(&home, &format!("{URL}#{label}")), format!("{number}-token"));
    }
}

#[test]
fn an_entry_that_cannot_move_whole_stays_with_the_reason() {
    let local = |command: &str, env| json!({ "command": command, "env": env });
    let keys = json!({ "LS_APPKEY": "key", "LS_APPSECRETKEY": "hush", "LS_BASEURL": "http://127.0.0.1:9" });
    for (entry, reason) in [
        (remote(&["--use-id-token"]), "no counterpart"),
        (remote(&["--header=Authorization: Bearer hush"]), "does not read --header"),
        (remote(&["--header", "Authorization:${UNSET}"]), "does not set"),
        (remote(&["--header", "Authorization: Basic hush"]), "not a bearer token"),
        (remote(&["--host", "example.invalid"]), "`redirect_host`"),
        (json!({ "command": "sh", "args": ["-c", "npx mcp-remote $URL"] }), "through a shell"),
        (with_token("${input:token}"), "comes from the host"),
        (with_token("<paste-here>"), "does not hold a token"),
        (json!({ "url": "${env:URL}" }), "the host supplies"),
        (local("serve", json!({ "ACME_TOKEN": "hush" })), "--token-var ACME_TOKEN=URL"),
        (local("serve", json!({ "KIS_APP_KEY": "key", "KIS_APP_SECRET": "hush" })), "KIS_MARKET"),
        (local("docker", keys), "container"),
        (json!({ "command": "docker", "args": ["run", "-e", "A_TOKEN=hush"] }), "arguments set"),
    ] {
        let home = with_servers(&json!({ "a": entry }));
        let plan = write(&home);
        assert_says(&plan, &["stays  a:", reason, "nothing to move"]);
        assert!(!plan.contains("hush"), "{plan}");
        assert_eq!(servers(&home)["a"], entry);
        assert!(!home.paths().folder().exists());
    }
}

#[test]
fn settings_that_conflict_leave_the_later_entry_at_every_run() {
    let (hiding, plain) = (remote(&["--ignore-tool", "drop*"]), remote(&[]));
    for (first, second) in [(&hiding, &plain), (&plain, &hiding)] {
        let home = with_servers(&json!({ "a": first }));
        save(&home, ".mcp.json", &json!({ "mcpServers": { "b": second } }).to_string());
        for _ in 0..2 {
            assert_says(&write(&home), &["stays  b: its `hide_tools` differs"]);
            assert_eq!(parsed(&home, ".mcp.json")["mcpServers"]["b"], *second);
        }
    }
}

#[test]
fn a_brokers_server_keeps_its_keys_and_may_order_as_before() {
    let env = json!({
        "LS_APPKEY": "key", "LS_APPSECRETKEY": "${input:secret}", "LS_BASEURL": "http://127.0.0.1:9",
    });
    let home = with_servers(&json!({ "a": { "command": "uvx", "args": ["trader"], "env": env } }));
    assert_says(&write(&home), &["`--read-only`"]);
    let mut entry = servers(&home)["a"].take();
    assert_eq!(entry["args"], json!(["run", "--", "uvx", "trader"]));
    entry["env"].as_object_mut().unwrap().remove("BEARERD_HOME");
    assert_eq!(entry["env"], env);
}

#[cfg(unix)]
#[test]
fn a_local_server_still_gets_its_token() {
    let env = json!({ "GITHUB_TOKEN": "local-token", "GITHUB_HOST": "git.invalid" });
    let home = with_servers(
        &json!({ "a": { "command": "printenv", "args": ["GITHUB_TOKEN"], "env": env } }),
    );
    write(&home);
    assert!(!text(&home, CURSOR).contains("local-token"));
    let arguments: Vec<String> =
        serde_json::from_value(servers(&home)["a"]["args"].take()).unwrap();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    assert_eq!(home.run(&arguments).success(), "local-token");
    assert_eq!(token(&home, "https://git.invalid"), "local-token");
}

#[test]
fn each_hosts_own_form_is_found_where_its_variables_say() {
    let mut home = Home::empty();
    let root = home.root().to_owned();
    home.set("CLAUDE_CONFIG_DIR", root.join("c")).set("XDG_CONFIG_HOME", root.join("x"));
    let packaged =
        "AppData/Local/Packages/Claude_1/LocalCache/Roaming/Claude/claude_desktop_config.json";
    let native = |kind: &str| json!({ "type": kind, "url": URL });
    let files = [
        ("c/.claude.json", "/projects/p/mcpServers/a", native("sse")),
        (".mcp.json", "/mcpServers/a", native("http")),
        (packaged, "/mcpServers/a", remote(&[])),
        (".vscode/mcp.json", "/servers/a", native("http")),
        (".gemini/settings.json", "/mcpServers/a", json!({ "httpUrl": URL })),
        ("x/opencode/opencode.jsonc", "/mcp/a", native("remote")),
        ("opencode.json", "/mcp/servers/a", native("remote")),
    ];
    for (name, pointer, entry) in &files {
        let file = pointer[1..].rsplit('/').fold(entry.clone(), |inner, key| json!({ key: inner }));
        save(&home, name, &file.to_string());
    }
    write(&home);
    for (name, pointer, _) in files {
        let entry = parsed(&home, name).pointer_mut(pointer).unwrap().take();
        if name.contains("opencode") {
            assert_eq!((&entry["type"], &entry["command"][2]), (&json!("local"), &json!(URL)));
        } else {
            assert_eq!(entry["args"], json!(["mcp", URL]), "{name}");
            assert!(entry.get("type").is_none_or(|kind| kind == "stdio"));
        }
        assert_eq!(entry.get("url").or(entry.get("httpUrl")), None);
    }
}
