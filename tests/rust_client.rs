//! The Rust client, blocking and async.

use std::process::Command;
use std::sync::Arc;

use bearerd_client::{AsyncClient, Client, ErrorCode, Launcher, Token};
use tokio::task::JoinSet;

use crate::support::{FakeLs, Home, assert_says};

const NAMES: [&str; 3] = ["ls:a", "ls:b", "ls:c"];
const CALLERS: usize = 12;
const CALLS: usize = 50;

fn async_client(home: &Home) -> AsyncClient {
    AsyncClient::with(home.paths(), home.launcher()).unwrap()
}

/// A running daemon, and the token of each of [`NAMES`].
fn three_accounts(ls: &FakeLs) -> (Home, [Token; 3]) {
    let mut home = Home::empty();
    for (suffix, number) in [("_A", 1), ("_B", 2), ("_C", 3)] {
        home.add_account(suffix, ls, number);
    }
    let tokens = NAMES.map(|name| home.client().token(name).unwrap());
    (home, tokens)
}

#[test]
fn the_blocking_client_starts_the_daemon_and_outlives_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    assert_eq!(client.status().unwrap_err().code, ErrorCode::NoDaemon);
    let first = client.token("ls").unwrap();
    let pid = client.status().unwrap().pid;

    home.kill_daemon();
    assert_eq!(client.token("ls").unwrap().access_token, first.access_token);
    assert_ne!(client.status().unwrap().pid, pid);

    ls.forget_tokens();
    home.kill_daemon();
    assert!(ls.accepts(&client.refused(&first).unwrap().access_token));
    assert_eq!(ls.counts().issuances, 2);
}

#[tokio::test]
async fn the_async_client_starts_the_daemon_and_outlives_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = async_client(&home);
    assert_eq!(client.status().await.unwrap_err().code, ErrorCode::NoDaemon);
    let first = client.token("ls").await.unwrap();
    assert_eq!(client.status().await.unwrap().accounts[0].id, first.id);

    home.kill_daemon();
    assert_eq!(client.token("ls").await.unwrap().access_token, first.access_token);

    ls.forget_tokens();
    assert!(ls.accepts(&client.refused(&first).await.unwrap().access_token));
    assert_eq!(ls.counts().issuances, 2);
}

#[test]
fn threads_never_get_each_others_replies() {
    let ls = FakeLs::start();
    let (home, tokens) = three_accounts(&ls);
    let client = home.client();
    std::thread::scope(|scope| {
        for (name, token) in NAMES.iter().zip(&tokens).cycle().take(CALLERS) {
            scope
                .spawn(|| (0..CALLS).for_each(|_| assert_eq!(client.token(name).unwrap(), *token)));
        }
    });
}

#[tokio::test]
async fn tasks_never_get_each_others_replies() {
    let ls = FakeLs::start();
    let (home, tokens) = three_accounts(&ls);
    let client = Arc::new(async_client(&home));
    let mut tasks = JoinSet::new();
    for (name, token) in NAMES.into_iter().zip(tokens).cycle().take(CALLERS) {
        let client = client.clone();
        tasks.spawn(async move {
            for _ in 0..CALLS {
                assert_eq!(client.token(name).await.unwrap(), token);
            }
        });
    }
    tasks.join_all().await;
}

#[tokio::test]
async fn the_reply_to_a_cancelled_call_reaches_nobody() {
    let ls = FakeLs::start();
    let (home, [first, second, _]) = three_accounts(&ls);
    let client = async_client(&home);
    let (arrivals, pause) = (ls.arrivals(), std::time::Duration::from_millis(5));
    ls.stall();
    tokio::select! {
        answer = client.refused(&first) => panic!("the issuer is stalled, yet: {answer:?}"),
        () = async { while ls.arrivals() == arrivals { tokio::time::sleep(pause).await } } => {}
    }
    ls.release();
    assert_eq!(client.token(&second.id).await.unwrap(), second);
}

#[tokio::test]
async fn a_missing_binary_is_named_with_the_remedy() {
    let home = Home::empty();
    let missing = Launcher::program(home.root().join("no-such-bearerd"));
    let blocking = Client::with(home.paths(), missing.clone()).unwrap().token("ls");
    let asynchronous = AsyncClient::with(home.paths(), missing).unwrap().token("ls").await;
    for error in [blocking.unwrap_err(), asynchronous.unwrap_err()] {
        assert_eq!(error.code, ErrorCode::BadSetup);
        assert_says(&error.message, &["no-such-bearerd", "PATH", "BEARERD_BIN"]);
    }
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine cannot run the cargo that built it")]
fn it_links_no_sqlite_tls_or_http() {
    let arguments =
        "tree --offline --locked -p bearerd-client --all-features -e normal --prefix none";
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).current_dir(env!("CARGO_MANIFEST_DIR"));
    let tree = crate::support::Process::spawn(&mut cargo).finish().success();
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"bearerd-proto") && crates.contains(&"tokio"), "{tree}");
    for word in ["sql", "tls", "ssl", "http", "hyper", "reqwest", "ureq", "curl"] {
        assert!(!crates.iter().any(|name| name.contains(word)), "{word} is in:\n{tree}");
    }
}
