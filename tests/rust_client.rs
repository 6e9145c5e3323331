//! The Rust client, blocking and async.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use bearerd::sandbox::Keys;
use bearerd_client::{AsyncClient, Client, ErrorCode, Launcher, Token};
use tokio::task::JoinSet;

use crate::support::{BEARERD, FakeLs, Home, Process, assert_says};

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

/// Whether this is the calling test's second run, which has a process to itself.
fn is_alone() -> bool {
    const ALONE: &str = "BEARERD_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let (home, name) = (Home::empty(), std::thread::current().name().unwrap().to_owned());
    let mut command = home.program(std::env::current_exe().unwrap().to_str().unwrap());
    command.args(["--exact", &name]).env(ALONE, "1").env("BEARERD_BIN", BEARERD);
    assert_says(&Process::spawn(&mut command).finish().success(), &["1 passed"]);
    false
}

#[expect(unsafe_code, reason = "the variables of the process are what is tested")]
fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: the process runs one test, and no other thread is in a client's call or in libc.
    unsafe { std::env::set_var(name, value) }
}

#[test]
fn a_client_follows_its_environment_and_a_watch_keeps_to_its_account() {
    if !is_alone() {
        return;
    }
    let (ls, other_home) = (FakeLs::start(), Home::empty());
    let home = Home::with_keys(&ls);
    let real = home.client().token("ls").unwrap();
    set_variable("BEARERD_HOME", home.paths().folder());
    let client = Client::new().unwrap();
    let mut watch = client.watch("ls");
    assert_eq!(watch.next(), Some(Ok(real.clone())));

    set_variable("LS_MARKET", "virtual");
    for answer in [client.token("ls"), client.pace("ls", "t1102"), client.refused(&real)] {
        assert_says(&answer.unwrap_err().message, &["LS_MARKET"]);
    }
    let keys = Keys::numbered(2);
    ls.register(&keys);
    set_variable("LS_APPKEY", &keys.app_key);
    set_variable("LS_APPSECRETKEY", &keys.secret);
    set_variable("LS_BASEURL", ls.origin());
    let paper = client.token("ls").unwrap();
    assert!(paper.id != real.id && ls.accepts(&paper.access_token));
    assert_eq!(client.pace("ls", "t1102").unwrap(), paper);
    assert_says(&watch.next().unwrap().unwrap_err().message, &[&real.id, &paper.id]);

    set_variable("BEARERD_HOME", other_home.paths().folder());
    assert_eq!(client.status().unwrap_err().code, ErrorCode::NoDaemon);
    assert_eq!(client.token("ls").unwrap().id, other_home.account().id);
}

/// No list of variables can be given for it, since its suffix may be set in any case.
#[test]
fn a_suffixed_name_with_no_key_follows_a_variable_that_is_added_changed_or_emptied() {
    if !is_alone() {
        return;
    }
    let ls = FakeLs::start();
    let (home, [token, ..]) = three_accounts(&ls);
    set_variable("BEARERD_HOME", home.paths().folder());
    let client = Client::new().unwrap();
    assert_eq!(client.token("ls:a").unwrap(), token);
    for (market, fits) in [("mock", false), ("live", true), ("mock", false), ("", true)] {
        set_variable("LS_MARKET_a", market);
        assert_eq!(client.token("ls:a").is_ok(), fits, "{market}");
    }
}

#[tokio::test]
async fn forty_requests_that_the_daemon_names_stay_within_the_limit() {
    let mut home = Home::empty();
    let mut sandbox = home.spawn(&["sandbox", "--limits", "--lifetime", "3600"]);
    sandbox.wait_for_message("listening");
    crate::support::wait_until("its variables", || sandbox.stdout().contains("=virtual"));
    for line in sandbox.stdout().lines() {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=').unwrap();
        home.set(name, value);
    }
    // One is under way at a time, so even a loaded machine cannot bring more than 9 + 1 in a second.
    home.configure("[limits.ls]\nt1102 = 9");
    let client = async_client(&home);
    for _ in 0..40 {
        let (path, headers) = (bearerd::sandbox::QUOTE_PATH, [("TR_CD", "t1102")]);
        let token = client.pace_request("ls", "POST", path, &headers).await.unwrap();
        let body = r#"{"t1102InBlock":{"shcode":"005930"}}"#;
        let mut api = TcpStream::connect(token.origin.trim_start_matches("http://")).unwrap();
        let (authorization, length) = (token.authorization(), body.len());
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: ls\r\nauthorization: {authorization}\r\n\
             tr_cd: t1102\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
        );
        api.write_all(request.as_bytes()).unwrap();
        assert_says(&std::io::read_to_string(api).unwrap(), &["71000"]);
    }
    assert_eq!(home.account().calls.unwrap().granted, 40);
}

#[test]
fn a_report_waits_for_no_issuer_and_a_resend_keeps_the_time_of_its_first_try() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    let refused = client.token("ls").unwrap();
    ls.stall();
    client.report(&refused).unwrap();
    ls.wait_for_arrivals(2);
    ls.release();
    let order = |asked_at| {
        client.pace_request_since(asked_at, "ls", "POST", "/", &[("tr_cd", "CSPAT00601")])
    };
    let now = || std::time::UNIX_EPOCH + bearerd::clock::duration(bearerd::clock::now().wall);
    let late = order(now() - std::time::Duration::from_secs(6));
    assert_eq!(late.unwrap_err().code, bearerd_proto::ErrorCode::RateLimited);
    assert_ne!(order(now()).unwrap().access_token, refused.access_token);
}

/// The daemon's clock is the one that is off. The far side would be no different.
#[cfg(target_os = "linux")]
#[test]
fn a_clock_that_differs_changes_nothing() {
    use bearerd::clock::{self, SECOND};
    for skew in [-7200, -300, 300, 7200] {
        let ls = FakeLs::start();
        let mut home = Home::with_keys(&ls);
        crate::support::WallClock::install(&mut home).advance(skew * SECOND);
        let _daemon = home.serve();
        let near = home.client().token("ls").unwrap();
        let paths = home.paths().clone().with_given_endpoint(&home.endpoint());
        let far = Client::with(&paths, home.launcher()).unwrap();
        let watched = far.watch("ls").next().unwrap();
        for token in [far.pace("ls", "CSPAT00601"), far.token("ls"), watched].map(Result::unwrap) {
            let left = token.expires_at - clock::now().wall / SECOND;
            assert_eq!(token.access_token, near.access_token);
            assert!((left - near.expires_in.unwrap()).abs() < 100, "{skew}: {left}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_turn_that_a_frozen_daemon_gives_late_is_dropped() {
    use rustix::process::{Pid, Signal, kill_process};
    use std::time::Duration;
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    let token = client.token("ls").unwrap();
    let daemon = Pid::from_raw(home.status().pid.try_into().unwrap()).unwrap();
    kill_process(daemon, Signal::STOP).unwrap();
    let order = std::thread::scope(|scope| {
        let order = scope.spawn(|| client.pace(&token.id, "CSPAT00601"));
        std::thread::sleep(Duration::from_secs(7));
        kill_process(daemon, Signal::CONT).unwrap();
        order.join().unwrap()
    });
    assert_eq!(order.unwrap_err().code, ErrorCode::RateLimited);
}
