//! `bearerd sandbox -- COMMAND`.

use std::collections::BTreeMap;
use std::fs;

use bearerd::sandbox::Keys;

use crate::support::{BEARERD, FakeLs, Finished, Home, assert_says, shell};

/// A home whose temporary folder is its own `tmp`.
fn with_own_temporary_folder(mut home: Home) -> Home {
    let folder = home.root().join("tmp");
    fs::create_dir(&folder).unwrap();
    home.set("TMPDIR", &folder).set("TMP", &folder);
    home
}

#[track_caller]
fn assert_nothing_is_left(home: &Home) {
    assert_eq!(fs::read_dir(home.root().join("tmp")).unwrap().count(), 0);
    assert!(!home.paths().lock().exists(), "the user's own folder has had a daemon");
}

fn inside(home: &Home, command: &[&str]) -> Finished {
    home.run(&[&["sandbox", "--lifetime", "600", "--"], command].concat())
}

#[test]
fn its_token_is_the_fakes_and_its_daemon_and_folder_end_with_it() {
    let own = FakeLs::start();
    let home = with_own_temporary_folder(Home::with_keys(&own));
    assert!(inside(&home, &[BEARERD, "token"]).success().starts_with("eyJ"));
    assert_eq!(own.arrivals(), 0);
    assert_nothing_is_left(&home);
    assert_says(&inside(&home, &["no-such-program"]).failure(78), &["cannot run"]);
    inside(&home, &shell("exit 7", "exit 7")).failure(7);
    assert_nothing_is_left(&home);
}

#[test]
fn no_key_and_no_daemon_of_the_user_gets_in() {
    let (own, mut home) = (FakeLs::start(), Home::empty());
    home.configure(format!(
        "[issuer.acme]\ntoken_url = '{0}/token'\n[server.'{0}/mcp']\nheader_variables.X-Key = 'TEAM_KEY'",
        own.origin()
    ));
    let secret =
        ["LS_APPKEY", "LS_APPKEY_FUTURES", "KIS_APP_SECRET", "ACME_CLIENT_SECRET", "TEAM_KEY"];
    for name in secret {
        home.set(name, format!("private-{name}"));
    }
    let endpoint = home.endpoint();
    home.set("COPY", "a private-LS_APPKEY").set("BEARERD_SOCKET", endpoint).set("EDITOR", "ed");
    let listing = inside(&home, &shell("env", "set")).success();
    assert!(!listing.contains("private-") && !listing.contains("BEARERD_SOCKET"), "{listing}");
    let given: BTreeMap<_, _> = listing.lines().filter_map(|line| line.split_once('=')).collect();
    assert_eq!((given["LS_APPKEY"], given["EDITOR"]), (&*Keys::default().app_key, "ed"));
    assert_ne!(home.paths().folder(), given["BEARERD_HOME"]);
}

#[cfg(unix)]
#[test]
fn a_real_account_that_a_start_up_file_sets_is_refused() {
    // `start` sends nothing to an account's origin.
    let script = format!(
        "LS_APPKEY_B=key LS_APPSECRETKEY_B=secret LS_BASEURL_B=https://broker.invalid '{BEARERD}' start"
    );
    let said = inside(&Home::empty(), &["sh", "-c", &script]).failure(78);
    assert_says(&said, &["LS_APPKEY_B", "--norc"]);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_command_and_its_daemon() {
    use crate::support::{Signal, signal};

    let home = with_own_temporary_folder(Home::empty());
    let script = format!(
        "'{BEARERD}' start; ln \"$BEARERD_HOME/bearerd.lock\" lock; echo ready >&2; exec sleep 90"
    );
    let mut sandbox = home.spawn(&["sandbox", "--", "sh", "-c", &script]);
    sandbox.wait_for_message("ready\n");
    let lock = fs::File::options().write(true).open(home.root().join("lock")).unwrap();
    let is_free = || {
        rustix::fs::fcntl_lock(&lock, rustix::fs::FlockOperation::NonBlockingLockExclusive).is_ok()
    };
    assert!(!is_free());
    signal(sandbox.pid(), Signal::TERM);
    assert_eq!(sandbox.finish().code, None);
    assert!(is_free());
    assert_nothing_is_left(&home);
}

#[test]
fn nothing_that_outlasts_it_is_written_from_inside() {
    let home = Home::empty();
    let (file, url) = (home.root().join(".cursor/mcp.json"), "http://127.0.0.1:9/mcp");
    let text = format!(r#"{{"mcpServers":{{"a":{{"url":"{url}"}}}}}}"#);
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, &text).unwrap();
    for arguments in [
        &["setup", "cursor", url, "--write"][..],
        &["setup", "cursor", "--write", "--", BEARERD],
        &["migrate", "--write"],
        &["migrate", "--undo"],
        &["service", "print"],
    ] {
        assert_says(&inside(&home, &[&[BEARERD], arguments].concat()).failure(78), &["`exit`"]);
    }
    assert_eq!(fs::read_to_string(file).unwrap(), text);
}

#[cfg(unix)]
#[test]
fn another_daemon_that_a_start_up_file_names_is_refused() {
    let home = with_own_temporary_folder(Home::empty());
    let (folder, endpoint) = (home.paths().folder().to_owned(), home.paths().socket());
    for (name, path) in [("BEARERD_HOME", folder), ("BEARERD_SOCKET", endpoint)] {
        let script = format!("{name}='{}' '{BEARERD}' token", path.display());
        assert_says(&inside(&home, &["sh", "-c", &script]).failure(78), &[name, "--norc"]);
    }
    inside(&home, &[BEARERD, "run", "--read-only", "--", BEARERD, "token"]).success();
    assert_nothing_is_left(&home);
}

#[cfg(unix)]
#[test]
fn a_folder_that_a_setting_names_stays_in_other_paths() {
    let mut home = Home::empty();
    home.configure(
        "[server.'http://127.0.0.1:9/mcp']\n\
         store = { load = ['true'], save = ['true'], variables = ['VAULT'] }",
    );
    let folder = home.root().to_owned();
    let file = format!("{}/file", folder.display());
    home.set("VAULT", folder);
    assert_eq!(inside(&home, &["sh", "-c", "echo $VAULT$0", &file]).success(), file);
}

#[test]
fn a_sandbox_in_a_sandbox_is_refused() {
    let nested = inside(&Home::empty(), &[BEARERD, "sandbox", "--", BEARERD, "--version"]);
    assert_says(&nested.failure(78), &["a sandbox already"]);
}
