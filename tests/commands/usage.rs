//! Help, completions and mistakes on the command line.

use crate::support::{BEARERD, Home, assert_says};

const COMMANDS: [&str; 8] =
    ["serve", "start", "stop", "token", "headers", "status", "revoke", "forget"];

#[test]
fn help_and_each_shells_completions_name_the_commands() {
    let home = Home::empty();
    assert_says(&home.run(&["--help"]).success(), &COMMANDS);
    for shell in ["bash", "zsh", "fish", "PowerShell"] {
        assert_says(&home.run(&["completions", shell]).success(), &COMMANDS);
    }
    assert!(home.entries().is_empty());
}

#[test]
fn a_mistake_exits_2_and_starts_nothing() {
    let home = Home::empty();
    let mistakes: [&[&str]; 6] = [
        &[],
        &["tokens"],
        &["token", "--secret=x"],
        &["revoke"],
        &["forget"],
        &["completions", "cmd"],
    ];
    for arguments in mistakes {
        assert_says(&home.run(arguments).failure(2), &["--help"]);
    }
    assert!(home.entries().is_empty());
}

#[test]
fn setup_names_a_mistake_about_its_dashes() {
    let home = Home::empty();
    for words in [["python3", "server.py"], ["npx", "-y"]] {
        let finished = home.run(&[&["setup", "cursor", "--write"], &words[..]].concat());
        assert_says(&finished.failure(2), &["put `--` before"]);
    }
    // Under Wine the constant lacks a drive.
    let server = std::path::absolute(BEARERD).unwrap();
    let server = server.to_str().unwrap();
    assert_says(&home.run(&["setup", "cursor", server]).failure(78), &["put `--` before"]);
    let remote = home.run(&["setup", "cursor", "http://127.0.0.1/mcp", "--header", "x"]);
    assert!(!remote.failure(2).contains("put `--` before"));
    let late = home.run(&["setup", "cursor", "--", server, "--write"]);
    assert_says(&late.stderr, &["nothing was written"]);
}
