//! Help, completions and mistakes on the command line.

use crate::support::{Home, assert_says};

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
