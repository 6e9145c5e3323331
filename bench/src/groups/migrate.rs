//! `bearerd migrate` on two hosts' files, beside files with ten times the entries.

use std::fs;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::daemon::User;
use crate::measure::{Job, MILLIS, Measure, SIZES};
use crate::process::{Core, output};
use crate::rounds::{interleave, millis, turn};
use crate::sample;

const FILES: [&str; 2] = [".claude.json", ".cursor/mcp.json"];
const ENTRIES_A_FILE: usize = 10;
/// Claude Code keeps its projects' history in the same file.
const OTHER_BYTES_AN_ENTRY: usize = 4000;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let compare = |title, rounds, words: &[&str]| {
        let turns = SIZES.map(|(name, factor)| turn(name, move || time(words, factor)));
        Measure::new(title, MILLIS, interleave(rounds, turns)).grows_as(Job::Linear)
    };
    vec![
        compare("`migrate`", 15, &["migrate"]),
        compare("`migrate --write`", 5, &["migrate", "--write"]),
    ]
}

/// In a new home each time, whose daemon runs.
fn time(words: &[&str], factor: usize) -> f64 {
    let (user, entries) = (User::with_variables(Vec::new()), ENTRIES_A_FILE * factor);
    let (_daemon, home) = (user.serve(), user.paths.folder());
    let project = home.join("project");
    for folder in [&project, &home.join(".cursor")] {
        fs::create_dir(folder).expect("the home is writable");
    }
    for (index, file) in FILES.into_iter().enumerate() {
        let random = &mut sample::random(file);
        let numbers = index * entries..(index + 1) * entries;
        let servers: Map<_, _> = numbers.map(|number| entry(random, number)).collect();
        let history = sample::prose(random, entries * OTHER_BYTES_AN_ENTRY);
        let history: Vec<_> = history.lines().map(|line| json!({"display": line})).collect();
        let text = format!("{:#}", json!({"history": history, "mcpServers": servers}));
        fs::write(home.join(file), text).expect("the home is writable");
    }
    let (mut command, mut plan) = (user.keyless(words), String::new());
    let time = millis(|| plan = output(command.current_dir(&project)));
    assert_eq!(plan.matches("\n  moves ").count(), FILES.len() * entries, "{plan}");
    for file in FILES {
        let text = fs::read_to_string(home.join(file)).expect("it is still there");
        assert_eq!(text.contains("eyJ"), !words.contains(&"--write"), "tokens in {file}");
    }
    time
}

/// In turn: mcp-remote with OAuth and with a token, a URL with and without one, and a local server.
fn entry(random: &mut Rng, number: usize) -> (String, Value) {
    let (url, token) = (format!("https://team{number}.invalid/mcp"), sample::token(random, 80));
    let header = format!("Authorization: Bearer {token}");
    let entry = match number % 5 {
        0 => {
            json!({"command": "npx", "args": ["-y", "mcp-remote", url, "--ignore-tool", "delete*"]})
        }
        1 => json!({"command": "npx", "args": ["mcp-remote@latest", url, "--header", header]}),
        2 => json!({"type": "http", "url": url}),
        3 => {
            json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}})
        }
        _ => {
            json!({"command": "uvx", "args": ["notes"], "env": {"NOTES_TOKEN": token, "NOTES_URL": url}})
        }
    };
    (format!("{}-{number}", ["wiki", "사내문서", "tickets"][number % 3]), entry)
}
