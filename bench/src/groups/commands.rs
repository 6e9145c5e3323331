//! Whole commands, from starting the process to its end, less the time that `true` takes.

use std::fs::{self, File};
use std::process::Command;

use crate::daemon::{self, BEARERD, User};
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{MILLIS, Measure};
use crate::peers::{self, OIDC_AGENT};
use crate::process::{self, Core, output};
use crate::rounds::{Series, Turn, interleave, millis, turn};

const ROUNDS: usize = 101;
/// For commands that take long.
const FEW_ROUNDS: usize = 15;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let issuer = Issuer::start();
    let mut measures = vec![token(&issuer)];
    let user = User::usual(&issuer);
    output(&mut user.bearerd(&["start"]));
    measures.extend(quick(&user));
    measures.extend(slow(&user));
    measures
}

/// The time of a command that must print `expected`.
pub fn printing<'a>(name: &str, mut command: Command, expected: &'a str) -> Turn<'a> {
    turn(name, move || millis(|| assert!(output(&mut command).contains(expected), "{command:?}")))
}

pub fn above_true<'a>(rounds: usize, turns: impl IntoIterator<Item = Turn<'a>>) -> Vec<Series> {
    let floor = printing("true", process::command("true", "/".as_ref()), "");
    let mut all = interleave(rounds, turns.into_iter().chain([floor]));
    let floor = all.pop().expect("it came last").median();
    all.iter_mut().flat_map(|series| &mut series.figures).for_each(|figure| *figure -= floor);
    all
}

fn token(issuer: &Issuer) -> Measure {
    let (user, peers, token) = (User::usual(issuer), peers::all(issuer), issuer::token(USUAL));
    let _servers: Vec<_> = peers.iter().map(|peer| peer.server()).chain([user.server()]).collect();
    let ours = printing(BEARERD, user.bearerd(&["token"]), &token);
    let theirs = peers.iter().map(|peer| printing(peer.name(), peer.token_command(), &token));
    let times = above_true(ROUNDS, [ours].into_iter().chain(theirs));
    Measure::new("`token`", MILLIS, times).beats(OIDC_AGENT, 3.0)
}

fn quick(user: &User) -> Vec<Measure> {
    let (token, name) = (issuer::token(USUAL), daemon::name(USUAL));
    let text = user.paths.folder().join("text");
    fs::write(&text, &token).expect("the folder is writable");
    let save = || {
        let input = File::open(&text).expect("it was written");
        millis(|| drop(output(user.bearerd(&["store", "save", "slot"]).stdin(input))))
    };
    save();
    output(&mut user.bearerd(&["token"]));
    let lines = [
        ("token --json", token.as_str()),
        ("headers", &token),
        ("status", &name),
        ("start", ""),
        ("store load slot", &token),
        ("store clear other", ""),
        ("setup cursor https://example.com/mcp", "example.com"),
        ("completions bash", "bearerd"),
    ];
    let timed = |(line, expected): (&str, _)| {
        let words: Vec<_> = line.split(' ').collect();
        let is_shown = |word: &&str| !["slot", "other"].contains(word) && !word.contains('/');
        let shown: Vec<_> = words.iter().copied().filter(is_shown).collect();
        printing(&format!("`{}`", shown.join(" ")), user.bearerd(&words), expected)
    };
    each_alone(above_true(ROUNDS, lines.map(timed).into_iter().chain([turn("`store save`", save)])))
}

/// Each is followed by the `token` that finds out whether it left things working.
fn slow(user: &User) -> Vec<Measure> {
    let (token, name) = (issuer::token(USUAL), daemon::name(USUAL));
    let timed = |words: Vec<_>| {
        let token = &token;
        turn(&format!("`{}`", words[0]), move || {
            let time = millis(|| drop(output(&mut user.bearerd(&words))));
            assert!(output(&mut user.bearerd(&["token"])).contains(token));
            time
        })
    };
    let lines = [vec!["forget", &name], vec!["restart"], vec!["stop"]];
    each_alone(above_true(FEW_ROUNDS, lines.map(timed)))
}

fn each_alone(all: Vec<Series>) -> Vec<Measure> {
    all.iter().map(|series| Measure::alone(&series.name, MILLIS, series.median())).collect()
}
