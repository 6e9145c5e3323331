//! What happens to the files around the entries.

use serde_json::json;

use super::{CODEX, CODEX_SAMPLE, CURSOR, CURSOR_SAMPLE, remote, save, text, token, write};
use crate::support::{Home, assert_says};

#[test]
fn the_plan_shows_no_secret_and_changes_nothing() {
    let home = Home::empty();
    let keyed = "https://a.invalid/s/path-token-0123456789abcdefgh/mcp?key=query-token-0123";
    save(
        &home,
        ".mcp.json",
        &json!({ "mcpServers": { "a\u{1b}[2J": { "url": keyed } } }).to_string(),
    );
    save(&home, CURSOR, CURSOR_SAMPLE);
    let plan = home.run(&["migrate"]).success();
    assert_says(&plan, &["moves  wiki", "fine   files", "`bearerd migrate --write`"]);
    assert!(!plan.contains("token-0123") && !plan.contains('\u{1b}'), "{plan}");
    assert_eq!(text(&home, CURSOR), CURSOR_SAMPLE);
    assert!(!home.paths().folder().exists());
}

#[test]
fn all_else_stays_byte_for_byte_and_a_second_run_changes_nothing() {
    let replaced = [
        "npx",
        "-y",
        "mcp-remote",
        "\"--ignore",
        "delete*",
        "url",
        "headers",
        "Bearer",
        "docker",
        "NOTES_",
    ];
    for (mark, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let home = Home::empty();
        let samples = [(CURSOR, CURSOR_SAMPLE), (CODEX, CODEX_SAMPLE)].map(|(name, sample)| {
            (name, format!("{mark}{}", sample.replace("\r\n", "\n").replace('\n', end)))
        });
        samples.iter().for_each(|(name, sample)| drop(save(&home, name, sample)));
        write(&home);
        assert_eq!(token(&home, "https://tickets.invalid/mcp"), "ticket-token-0123");
        for (name, sample) in &samples {
            let written = text(&home, name);
            let mut lines = written.split_inclusive('\n');
            let is_kept =
                |line: &&str| !replaced.iter().any(|it| line.contains(it)) && line.trim() != "}";
            for line in sample.split_inclusive('\n').filter(is_kept) {
                assert!(lines.any(|it| it == line), "{line:?} is not in {written}");
            }
            assert_says(&written, &["too risky", "ends in May"]);
            assert!(!written.contains("token-0123"));
            assert_eq!(written.matches('\n').count(), written.matches(end).count());
            assert_says(&write(&home), &["nothing to move"]);
            assert_eq!(text(&home, name), written);
        }
        home.run(&["migrate", "--undo"]).success();
        samples.iter().for_each(|(name, sample)| assert_eq!(text(&home, name), *sample));
    }
}

#[cfg(unix)]
#[test]
fn a_link_and_a_mode_stay_and_backups_are_private() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    let home = Home::empty();
    let (real, link) =
        (save(&home, "dotfiles/mcp.json", CURSOR_SAMPLE), home.root().join(".mcp.json"));
    fs::set_permissions(&real, Permissions::from_mode(0o664)).unwrap();
    symlink("dotfiles/mcp.json", &link).unwrap();
    write(&home);
    assert!(link.is_symlink() && !text(&home, "dotfiles/mcp.json").contains("mcp-remote"));
    assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o664);
    assert_eq!(text(&home, "bearerd/backups/1-0.bak"), CURSOR_SAMPLE);
    for name in ["backups", "backups/1-0.bak", "backups/1-0.json", "config.toml"] {
        assert_eq!(home.paths().folder().join(name).metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn nothing_is_half_done_when_a_token_cannot_be_stored() {
    let home = Home::empty();
    let too_long = format!("Authorization: Bearer {}", "x".repeat(20_000));
    let last =
        json!({ "command": "mcp-remote", "args": ["https://z.invalid", "--header", too_long] });
    save(&home, ".mcp.json", &json!({ "mcpServers": { "z": last } }).to_string());
    save(&home, CURSOR, CURSOR_SAMPLE);
    home.run(&["migrate", "--write"]).failure(78);
    assert_eq!(text(&home, CURSOR), CURSOR_SAMPLE);
    assert!(!home.paths().config().exists());
    home.run(&["token", "https://tickets.invalid/mcp"]).failure(77);
}

/// The store's `save` command stands for a host that rewrites its file at the worst moment.
#[cfg(unix)]
#[test]
fn a_file_that_changes_meanwhile_stops_the_whole_move() {
    let home = Home::empty();
    save(&home, CODEX, "[mcp_servers.a]\nurl = 'https://a.invalid/'\n");
    let (codex, cursor) = (text(&home, CODEX), save(&home, CURSOR, CURSOR_SAMPLE));
    let store = home.root().join("store");
    let config = format!(
        "[server.'https://tickets.invalid/mcp'.store]\n\
         load = ['sh', '-c', 'cat {store:?} 2>/dev/null; true']\n\
         save = ['sh', '-c', 'cat > {store:?}; echo // later >> {cursor:?}']\n"
    );
    home.configure(&config);
    assert_says(&home.run(&["migrate", "--write"]).failure(78), &["changed meanwhile"]);
    assert!(text(&home, CURSOR).starts_with(&format!("{CURSOR_SAMPLE}// later")));
    assert_eq!((text(&home, CODEX), text(&home, "bearerd/config.toml")), (codex, config));
    assert_says(&home.run(&["migrate", "--undo"]).success(), &["nothing to undo"]);
}

#[test]
fn a_file_that_is_broken_or_past_a_limit_is_refused_and_the_others_move() {
    let many: serde_json::Value = (0..1001).map(|it| (it.to_string(), remote(&[]))).collect();
    for (content, cause) in [
        ("{\n\"a\": \"hush\" 1}".into(), "line 2"),
        ("[".repeat(100_000), "nesting"),
        (" ".repeat(33 << 20), "32 MiB"),
        (json!({ "mcpServers": many }).to_string(), "more than 1000 servers"),
    ] {
        let home = Home::empty().capped();
        save(&home, CURSOR, &content);
        save(&home, CODEX, CODEX_SAMPLE);
        let refusal = home.run(&["migrate", "--write"]).failure(78);
        assert_says(&refusal, &["mcp.json", cause]);
        assert!(!refusal.contains("hush") && text(&home, CURSOR) == content);
        assert!(!text(&home, CODEX).contains("mcp-remote"));
    }
}
