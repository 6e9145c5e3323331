//! A moved entry means what it meant, and the plan says where its secrets are.

use serde_json::{Value, json};

use super::{URL, parsed, remote, save, servers, settings, token, with_servers, write};
use crate::support::assert_says;

#[track_caller]
fn assert_plan(entry: &Value, says: &[&str]) {
    let plan = with_servers(&json!({ "a": entry })).run(&["migrate"]).success();
    assert_says(&plan, says);
    assert!(!plan.contains("hush"), "{plan}");
}

fn local(arguments: &str, env: &[(&str, &str)]) -> Value {
    let env: Value = env.iter().copied().collect();
    json!({ "command": "serve", "args": arguments.split(' ').collect::<Vec<_>>(), "env": env })
}

#[test]
fn a_self_hosted_services_token_is_not_filed_under_the_public_one() {
    let github = ("GITHUB_TOKEN", "hush");
    for entry in [
        local("--host=own.invalid", &[("SENTRY_ACCESS_TOKEN", "hush")]),
        local("--gh-host https://own.invalid", &[github]),
        local("-e GITHUB_HOST=https://own.invalid", &[github]),
        local("x", &[("GITLAB_PERSONAL_ACCESS_TOKEN", "hush"), ("GITLAB_HOST", "own.invalid")]),
    ] {
        assert_plan(&entry, &["bearerd run --no-proxy --token-var", "=https://own.invalid/ --"]);
    }
    assert_plan(&local("-e GITHUB_TOKEN", &[github]), &["=https://api.github.com/"]);
    for arguments in ["--endpoint own.invalid", "-e GITHUB_HOST", "x https://own.invalid"] {
        assert_plan(&local(arguments, &[github]), &["stays  a:", "may name another host"]);
    }
    assert_plan(
        &local("--gh-host a.invalid", &[github, ("GITHUB_HOST", "b.invalid")]),
        &["different hosts"],
    );
}

#[test]
fn a_key_header_beside_oauth_stays_in_the_entry() {
    let key = ["--header", "X-Api-Key:hush"];
    for (flags, cached) in [
        (&["--header", "Ocp-Apim-Subscription-Key:hush"][..], None),
        (&[key[0], key[1], "--auth-timeout", "9"], None),
        (&[key[0], key[1], "3334"], None),
        // mcp-remote's digests of the URL alone, and with this header.
        (&key, Some("988ac45b6aa2ed2ba880bb7cf1d0e15d")),
        (&key, Some("466f2004420411e1dff28b33689846db")),
    ] {
        let home = with_servers(&json!({ "a": remote(flags) }));
        if let Some(digest) = cached {
            save(&home, &format!(".mcp-auth/mcp-remote-v1/{digest}_tokens.json"), "");
        }
        assert_says(&write(&home), &["the host logs in when it starts"]);
        let settings = &settings(&home)[URL];
        let variable = &settings["header_variables"][flags[1].trim_end_matches(":hush")];
        assert_eq!(servers(&home)["a"]["env"][variable.as_str().unwrap()], "hush");
        assert_eq!(settings.get("token_header"), None);
    }
    assert_plan(&remote(&key), &["moves into the store", "also wants a browser login"]);
}

#[test]
fn another_servers_cached_login_keeps_no_key_in_the_entry() {
    let home = with_servers(&json!({ "a": remote(&["--header", "X-Api-Key: hush"]) }));
    save(&home, ".mcp-auth/mcp-remote-v1/0123456789abcdef0123456789abcdef_tokens.json", "");
    write(&home);
    assert!(!servers(&home).to_string().contains("hush"));
    assert_eq!(token(&home, URL), "hush");
}

#[test]
fn a_value_that_is_no_token_or_no_url_is_not_moved() {
    let beside = |token, url| local("x", &[("X_PAT", token), ("X_URL", url)]);
    for switch in ["true", "False", "off", "1", "null"] {
        assert_plan(&beside(switch, "false"), &["has no token to move"]);
        assert_plan(&beside(switch, URL), &["has no token to move"]);
    }
    for place in ["/run/secrets/x", "~/.x", "./x", r"C:\x", "op://vault/x", "$X", "%X%"] {
        assert_plan(&beside(place, URL), &["stays  a: X_PAT does not hold a token"]);
    }
    for url in ["false", "3000", "1.5", "/api", "./x.json"] {
        assert_plan(&beside("hush", url), &["stays  a: X_URL does not hold a URL"]);
    }
    assert_plan(&beside("hush", "own:8443/api"), &["X_PAT=https://own:8443/api"]);
    let entry = json!({ "url": URL, "headers": { "X-Use-Auth": "true" } });
    assert_plan(&entry, &["config.toml sets headers"]);
}

#[test]
fn oauth_entries_that_were_apart_get_their_own_logins() {
    let home = with_servers(&json!({ "b": remote(&[]), "c": remote(&[]) }));
    let mut apart = remote(&[]);
    apart["env"] = json!({ "MCP_REMOTE_CONFIG_DIR": "/nowhere" });
    let project = json!({ "mcpServers": { "a": apart, "c": remote(&[]) } });
    save(&home, ".mcp.json", &project.to_string());
    assert_says(&write(&home), &["own login, labelled c", "own login, labelled a"]);
    assert_eq!(servers(&home)["b"]["args"], json!(["mcp", URL]));
    let project = &parsed(&home, ".mcp.json")["mcpServers"];
    assert_eq!(project["a"]["args"][2], "--as=a");
    assert_eq!(project["c"]["args"], servers(&home)["c"]["args"]);
}

#[test]
fn a_secret_that_stays_is_named() {
    let broker = [
        ("LS_APPKEY", "key"),
        ("LS_APPSECRETKEY", "hush"),
        ("LS_BASEURL", "http://127.0.0.1:9"),
        ("GITHUB_TOKEN", "hush"),
    ];
    for (entry, place) in [
        (local("--api-key hush", &[]), "--api-key"),
        (local("--access-token=hush", &[]), "--access-token"),
        (local("x", &[("HEADERS", r#"{"Authorization":"Bearer hush"}"#)]), "HEADERS"),
        (local("x", &broker), "GITHUB_TOKEN"),
    ] {
        assert_plan(&entry, &["stays in the file", place]);
    }
    assert_plan(&local("--port 1", &[]), &["has no token to move"]);
}

#[test]
fn a_key_in_a_url_is_masked_and_its_copy_is_announced() {
    for rest in ["s/hush/mcp", "hush1/mcp", "mcp?key=hush"] {
        let mut entry = json!({ "url": format!("https://a.invalid/{rest}") });
        assert_plan(&entry, &["may have a key", "no first login"]);
        entry["headers"] = json!({ "X-Team": "a" });
        assert_plan(&entry, &["written whole to config.toml"]);
    }
}

#[test]
fn setup_drops_no_token() {
    let native = json!({ "url": URL, "headers": { "Authorization": "Bearer hush" } });
    for entry in [native, remote(&["--header", "Authorization: Bearer hush"])] {
        let home = with_servers(&json!({ "a": entry }));
        let refusal = home.run(&["setup", "cursor", URL, "--name", "a", "--write"]).failure(78);
        assert_says(&refusal, &["would drop", "bearerd migrate cursor"]);
        assert_eq!(servers(&home)["a"], entry);
    }
}

#[test]
fn a_conflict_names_the_value_to_set() {
    let home = with_servers(&json!({ "a": { "url": URL, "headers": { "X-Api-Key": "hush" } } }));
    home.run_with_input(&["login", URL, "--with-token"], "hush\n").success();
    assert_says(&write(&home), &[r#"`token_header = "X-Api-Key"`"#]);
}
