//! `bearerd token --watch`.

use serde_json::Value;

use crate::support::{FakeLs, Home, Process, assert_says, wait_for};

#[track_caller]
fn lines(process: &Process, count: usize) -> Vec<String> {
    wait_for(&format!("line {count}"), || {
        let printed = process.stdout();
        let lines: Vec<_> = printed.lines().map(str::to_owned).collect();
        (printed.ends_with('\n') && lines.len() >= count).then_some(lines)
    })
}

#[test]
fn it_prints_each_token_once_through_a_crash_and_ends_on_refused_keys() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let watcher = home.spawn(&["token", "--watch"]);
    let first = lines(&watcher, 1).remove(0);
    home.kill_daemon();
    let second = home.run_with_input(&["token", "--refused"], &first).success();
    assert_eq!(lines(&watcher, 2), [first, second.clone()]);

    ls.reply_with(403, &[], r#"{"error_code":"IGW00105"}"#);
    home.run_with_input(&["token", "--refused"], &second).failure(78);
    assert_says(&watcher.finish().failure(78), &["IGW00105"]);
}

#[test]
fn with_json_a_passing_failure_is_a_line_between_two_tokens() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let watcher = home.spawn(&["token", "--watch", "--json"]);
    let line = |count| serde_json::from_str::<Value>(&lines(&watcher, count)[count - 1]).unwrap();
    assert_eq!(line(1)["endpoint"], home.status().endpoint);
    ls.reply_with(503, &[("retry-after", "1")], "");
    let token = home.wire().token("ls").unwrap();
    home.wire().refused(&token).unwrap_err();
    assert_eq!(line(2)["error"]["code"], "issuer_unavailable");
    ls.heal();
    let next = (3..6).map(line).find(|line| line["ok"] == true).unwrap();
    assert!(ls.accepts(next["access_token"].as_str().unwrap()));
}

#[test]
fn stop_returns_though_a_watcher_starts_the_next_daemon() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let watcher = home.spawn(&["token", "--watch"]);
    lines(&watcher, 1);
    let pid = home.status().pid;
    home.stop();
    assert_ne!(wait_for("another daemon", || home.client().status().ok()).pid, pid);
    assert_eq!(ls.counts().issuances, 1);
}

#[cfg(unix)]
#[test]
fn it_ends_as_soon_as_its_reader_does() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let mut shell = home.program("sh");
    shell.args(["-c", r#""$0" token --watch | (head -n 1; sleep 1)"#, crate::support::BEARERD]);
    assert!(ls.accepts(&Process::spawn(&mut shell).finish().success()));
}
