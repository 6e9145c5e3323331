//! `bearerd status`.

use bearerd::sandbox::Keys;
use bearerd_proto::{Status, decode_reply, key_hash};

use crate::credential_store::scene::Scene;
use crate::support::{FakeLs, Home, assert_says};

#[test]
fn with_no_daemon_it_fails_and_starts_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    assert_says(&home.run(&["status"]).failure(69), &["no daemon", "bearerd start"]);
    let output = home.run(&["status", "--json"]);
    assert_eq!(output.json()["error"]["code"], "no_daemon");
    output.failure(69);
    assert!(home.entries().is_empty());
}

#[test]
fn it_issues_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    assert_says(&home.run(&["status"]).success(), &["idle"]);
    assert_eq!(home.run(&["status", "--json"]).json()["accounts"][0]["state"], "idle");
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn the_table_has_a_row_for_each_account_and_the_remedy_for_an_error() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set_account("_BAD", &ls, &Keys::numbered(2)).set("LS_MARKET_BAD", "virtual");
    let token = home.run(&["token", "ls"]).success();
    home.run(&["token", "ls:bad"]).failure(78);

    let table = home.run(&["status"]).success();
    let row = |key| table.lines().find(|line| line.contains(key)).expect(&table);
    assert_says(row("****0001"), &["ls", "real", "ready"]);
    assert_says(row("****0002"), &["ls:bad", "virtual", "refused"]);
    assert_says(&table, &["IGW00103", "check LS_APPKEY_BAD"]);
    assert!(!table.contains(&token) && !table.contains(&Keys::default().app_key));
}

#[test]
fn logins_have_their_own_table_and_all_of_it_fits_80_columns() {
    let (ls, mut scene) = (FakeLs::start(), Scene::new());
    scene.log_in();
    let alone = scene.home.run(&["status"]).success();
    assert!(!alone.contains("MARKET") && !alone.contains("No accounts"), "{alone}");

    scene.home.add_account("", &ls, 1);
    scene.home.add_account("_FUTURES", &ls, 2);
    scene.home.set("LS_MARKET_FUTURES", "virtual").run(&["token", "ls:futures"]).success();
    let shown = scene.home.run(&["status"]).success();
    let [_daemon, accounts, _programs, logins] = shown.split("\n\n").collect::<Vec<_>>()[..] else {
        panic!("{shown}");
    };
    assert_says(accounts, &["MARKET", "ls:futures"]);
    assert_says(logins, &["LOGIN", "ready", &scene.url]);
    assert!(!accounts.contains(&scene.url) && !logins.contains("MARKET"), "{shown}");
    assert!(accounts.lines().chain(logins.lines()).all(|row| row.len() <= 80), "{shown}");
}

#[test]
fn accounts_that_share_a_name_show_the_ids_that_forget_takes() {
    let (ls, mut home) = (FakeLs::start(), Home::empty());
    for number in [1, 2] {
        assert!(!home.run(&["status"]).stdout.contains("ls@"));
        home.add_account("", &ls, number);
        home.token();
    }
    let ids: Vec<_> = home.status().accounts.into_iter().map(|account| account.id).collect();
    assert_says(&home.run(&["status"]).success(), &[&ids[0], &ids[1]]);
}

#[cfg(unix)]
#[test]
fn programs_are_listed_with_their_access_while_they_run_and_a_name_stays_text() {
    use std::process::Stdio;

    use crate::support::{Process, wait_for, wait_until};

    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let program = home.root().join("봇\x1b[2J\nls  read-only\u{202e}");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let start = |arguments: &[&str]| {
        Process::spawn_reading(home.command(arguments).args(["-c", "cat"]), Stdio::piped())
    };
    let trader = start(&["run", "--", program.to_str().unwrap()]);
    let reader = start(&["run", "--read-only", "--", "sh"]);
    let rows = || {
        let shown = home.run(&["status"]).stdout;
        assert!(!shown.contains(['\x1b', '\u{202e}']), "{shown:?}");
        let rows = shown.lines().skip_while(|line| !line.ends_with("PROGRAM")).skip(1);
        let mut rows: Vec<_> = rows.take_while(|row| !row.is_empty()).map(String::from).collect();
        rows.sort();
        rows
    };

    let both = wait_for("both programs", || Some(rows()).filter(|rows| rows.len() == 2));
    assert!(both[0].starts_with("ls       can order") && both[0].contains('봇'), "{both:?}");
    assert!(both[1].starts_with("ls       read-only") && both[1].ends_with(" sh"), "{both:?}");
    trader.finish_input().success();
    reader.finish_input().success();
    wait_until("the programs to be gone", || rows().is_empty());
}

#[test]
fn json_counts_issuances_against_fetches_and_tells_the_next_renewal() {
    let ls = FakeLs::with_lifetime(bearerd::clock::HOUR);
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    for _ in 0..3 {
        home.token();
    }
    let status: Status =
        decode_reply(home.run(&["status", "--json"]).success().as_bytes()).unwrap();
    assert_eq!((status.pid, &*status.version), (daemon.pid(), env!("CARGO_PKG_VERSION")));
    let account = &status.accounts[0];
    assert_eq!((account.issuances, account.fetches, &*account.origin), (1, 3, ls.origin()));
    let lead = account.expires_at.unwrap() - account.renews_at.unwrap();
    assert!((299..=301).contains(&lead), "{account:?}");
}

/// Reports tokens as refused until the daemon holds back, as it does beside a rival.
pub fn contest(home: &Home) {
    home.token();
    let mut wire = home.wire();
    let first = wire.token("ls").unwrap();
    (0..10).try_fold(first, |token, _| wire.refused(&token)).unwrap_err();
}

/// Puts a token that ends in `year` into the cache of the mcp-lsopenapi server.
pub fn give_rival_a_token(home: &Home, app_key: &str, year: u16) {
    let folder = home.root().join(".local/share/RedoxNet/LsOpenApi");
    std::fs::create_dir_all(&folder).unwrap();
    let rival = home.database(folder.join("token.db"));
    let table =
        "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS tokens (key, expires_at_utc)";
    rival.execute_batch(table).unwrap();
    let row =
        [format!("{}:real", key_hash(app_key)), format!("{year}-01-01T22:00:00.0000000+00:00")];
    rival.execute("INSERT INTO tokens VALUES (?, ?)", row).unwrap();
}

#[test]
fn a_contested_key_is_shown_with_the_rival_that_has_a_token_for_it() {
    for (rivals_key, is_named) in [(&*Keys::default().app_key, true), ("another key", false)] {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        give_rival_a_token(&home, rivals_key, 2100);
        contest(&home);
        let table = home.run(&["status"]).success();
        assert_says(&table, &["contested", "another program"]);
        assert_eq!(
            table.contains("ls: the likely rival is the mcp-lsopenapi"),
            is_named,
            "{table}"
        );
    }
}
