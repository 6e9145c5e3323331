//! `bearerd doctor` finds each fault, changes nothing and gives nothing away.

use std::fs;
use std::sync::mpsc;

use bearerd::sandbox::Keys;
use serde_json::{Value, json};

use crate::credential_store::scene::Scene;
use crate::support::{Authority, FakeLs, Home, assert_says, response};

const TRY_LATER: i32 = 75;
const FIX_YOUR_SETUP: i32 = 78;

/// The report of a run that must exit with `code`, and give a fix for each problem.
#[track_caller]
fn report(home: &Home, code: i32) -> String {
    let finished = home.run(&["doctor"]);
    assert_eq!(finished.code, Some(code), "{finished:#?}");
    let report = finished.stdout + &finished.stderr;
    assert_eq!(report.matches("WRONG").count(), report.matches(" fix: ").count(), "{report}");
    assert!(code == 0 || !report.contains("Nothing is wrong"), "{report}");
    report
}

/// Our own time, since the fake's clock says noon in Korea.
fn date() -> String {
    let now = jiff::Timestamp::from_millisecond(bearerd::clock::now().wall).unwrap();
    jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap()
}

fn answer_on_time(ls: &FakeLs, status: u16) {
    ls.script(move |_| response(status, &[("date", &date())], ""));
}

#[test]
fn a_new_user_is_healthy_and_nothing_is_started_or_contacted() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    assert_says(&report(home.drop_keys(), 0), &["none is running", "Nothing is wrong"]);
    assert!(!home.paths().folder().exists());
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn the_issuer_gets_one_request_with_no_credential() {
    let ls = FakeLs::start();
    let (record, requests) = mpsc::channel();
    ls.script(move |request| {
        record.send(request.clone()).unwrap();
        response(404, &[("date", &date())], "")
    });
    let mut home = Home::with_keys(&ls);
    home.add_account("_FUTURES", &ls, 2);
    assert_says(&report(&home, 0), &["answers", "ls:futures"]);
    let [request] = requests.try_iter().collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(format!("{} {}", request.method(), request.uri()), "HEAD /");
    let mut headers: Vec<_> = request.headers().keys().map(|name| name.as_str()).collect();
    headers.sort_unstable();
    assert_eq!(headers, ["accept", "accept-encoding", "host", "user-agent"]);
    assert!(request.body().is_empty() && !home.has_daemon());
}

#[test]
fn the_daemons_issuers_and_holders_are_checked_and_the_report_is_safe_to_paste() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.unset("BEARERD_HOME").drop_keys().run(&["start"]).success();
    let keys = home.add_account("", &ls, 2);
    let token = home.token();
    answer_on_time(&ls, 404);
    home.set("HTTPS_PROXY", "http://carol:hunter2@127.0.0.1:9");
    let holder = format!("pid {} lends", home.status().holders[0]);
    let user = home.root().file_name().unwrap().to_str().unwrap().to_owned();
    for report in [report(&home, 0), report(home.drop_keys(), 0)] {
        assert_says(
            &report,
            &[&holder, ls.origin(), "within a minute", "has a token", "HTTPS_PROXY"],
        );
        for private in [&keys.app_key, &keys.secret, &token, &user, "****", "carol", "hunter2"] {
            assert!(!report.contains(private), "{private} is in:\n{report}");
        }
    }
    assert!(ls.accepts(&token));
}

#[test]
fn a_wrong_variable_is_named_and_its_value_is_not() {
    let ls = FakeLs::start();
    answer_on_time(&ls, 404);
    for name in ["LS_MARKET", "LS_BASEURL", "BEARERD_LOG", "BEARERD_HOME"] {
        let report = report(Home::with_keys(&ls).set(name, "misplaced-secret"), FIX_YOUR_SETUP);
        assert!(report.contains(name) && !report.contains("misplaced"), "{report}");
    }
    let report = report(Home::with_keys(&ls).unset("LS_APPSECRETKEY"), FIX_YOUR_SETUP);
    assert_says(&report, &["fix: set LS_APPSECRETKEY"]);
}

#[test]
fn a_refused_secret_is_reported() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_APPSECRETKEY", "not-the-secret").run(&["token"]).failure(FIX_YOUR_SETUP);
    answer_on_time(&ls, 404);
    assert_says(&report(&home, FIX_YOUR_SETUP), &["IGW00105"]);
    home.stop();
    assert_says(&report(&home, FIX_YOUR_SETUP), &["IGW00105"]);
}

#[test]
fn an_account_with_no_keys_is_reported_until_it_has_them_or_is_forgotten() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.token();
    let id = home.account().id;
    answer_on_time(&ls, 404);
    home.stop();
    let unsure = report(&home, 0);
    assert!(unsure.contains("to check: ") && !unsure.contains("Nothing is wrong"), "{unsure}");

    let words = ["no daemon has its keys", "bearerd start", &format!("bearerd forget {id}")];
    assert_says(&report(home.drop_keys(), FIX_YOUR_SETUP), &words);
    home.run(&["token", "ls"]).failure(FIX_YOUR_SETUP);
    assert_says(&report(&home, FIX_YOUR_SETUP), &words);
    home.run(&["forget", &id]).success();
    assert_says(&report(&home, 0), &["Nothing is wrong"]);
}

#[test]
fn a_market_or_a_base_url_that_rules_the_account_out_is_reported() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_MARKET", "real").token();
    answer_on_time(&ls, 404);
    home.drop_keys();
    for (name, value) in [("LS_MARKET", "virtual"), ("LS_BASEURL", "http://127.0.0.1:9")] {
        home.set(name, value).run(&["token", "ls"]).failure(FIX_YOUR_SETUP);
        assert_says(&report(&home, FIX_YOUR_SETUP), &[&format!("WRONG  variables  ls: {name}")]);
        assert_says(&report(home.unset(name), 0), &["Nothing is wrong"]);
    }
}

#[test]
fn keys_that_have_got_no_token_are_not_called_fine() {
    let ls = FakeLs::start();
    answer_on_time(&ls, 404);
    let mut home = Home::with_keys(&ls);
    let is_unsure = |home: &Home| {
        let report = report(home, 0);
        assert!(report.contains("to check: run `bearerd token ls"), "{report}");
        assert!(!report.contains("Nothing is wrong"), "{report}");
    };
    is_unsure(&home);
    home.drop_keys().run(&["start"]).success();
    assert_says(&report(&home, 0), &["there is none yet"]);
    home.add_account("", &ls, 2);
    is_unsure(&home);
    // Now a holder has them, which may be frozen for all that doctor can see.
    home.run(&["start"]).success();
    is_unsure(home.drop_keys());
}

#[test]
fn a_file_or_a_folder_in_the_way_of_a_lock_is_reported() {
    let home = Home::empty();
    home.configure("");
    fs::write(home.paths().folder().join("holders"), "").unwrap();
    fs::create_dir(home.paths().folder().join("start.lock")).unwrap();
    let words = ["holders is not a folder", "start.lock is not a file"];
    assert_says(&report(&home, FIX_YOUR_SETUP), &words);
}

#[test]
fn a_name_that_two_accounts_share_is_reported() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.token();
    let first = home.account().id;
    home.add_account("", &ls, 2);
    home.token();
    answer_on_time(&ls, 404);
    home.drop_keys().run(&["token", "ls"]).failure(FIX_YOUR_SETUP);
    assert_says(&report(&home, FIX_YOUR_SETUP), &["ls names", &first, "bearerd forget"]);
    home.run(&["forget", &first]).success();
    assert_says(&report(&home, 0), &["Nothing is wrong"]);
}

#[test]
fn a_cool_down_is_reported_though_the_issuer_answers_again() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    ls.reply_with(503, &[("retry-after", "600")], "");
    home.run(&["token"]).failure(TRY_LATER);
    answer_on_time(&ls, 404);
    assert_says(&report(&home, TRY_LATER), &["WRONG  accounts", "next attempt in"]);
    home.stop();
    assert_says(&report(&home, TRY_LATER), &["WRONG  accounts"]);
}

#[test]
fn a_contested_key_is_reported() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    super::status::contest(&home);
    answer_on_time(&ls, 404);
    assert_says(&report(&home, TRY_LATER), &["WRONG  accounts", "another program"]);
}

#[test]
fn a_warning_of_status_is_reported() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure("");
    fs::write(home.paths().token_cache(), "not a database ".repeat(100)).unwrap();
    home.token();
    answer_on_time(&ls, 404);
    assert_says(&report(&home, FIX_YOUR_SETUP), &["token.db.damaged", "bearerd restart"]);
    home.run(&["restart"]).success();
    assert_says(&report(&home, 0), &["Nothing is wrong"]);
}

#[test]
fn a_login_that_waits_for_consent_is_reported() {
    let scene = Scene::new();
    let state = scene.begin_login();
    assert_says(&report(&scene.home, FIX_YOUR_SETUP), &["waits for your consent"]);
    scene.consent(&state).unwrap();
    assert_says(&report(&scene.home, 0), &["is logged in", "Nothing is wrong"]);
}

#[test]
fn a_login_that_has_ended_or_cannot_be_read_is_reported_with_and_without_a_daemon() {
    let ended = |document: &mut Value| document["tokens"]["bearerd"] = json!({ "doubted": true });
    let foreign = |document: &mut Value| document["serverUrl"] = "https://other.test/".into();
    let cases: [(fn(&mut Value), _); 2] =
        [(ended, "bearerd login URL"), (foreign, "bearerd logout URL")];
    for (change, remedy) in cases {
        let scene = Scene::with_file();
        scene.log_in();
        scene.edit(change);
        let before = report(&scene.home, FIX_YOUR_SETUP);
        assert_ne!(scene.token().code, Some(0));
        for report in [before, report(&scene.home, FIX_YOUR_SETUP)] {
            assert_says(&report, &["WRONG  logins", remedy]);
            assert!(!report.contains("/mcp"), "{report}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_keychain_that_was_not_opened_is_not_called_fine() {
    let scene = Scene::new();
    fs::write(&scene.file, "").unwrap();
    let file = json!(scene.file);
    scene.configure(&format!(r#"store = {{ load = ["cat", {file}], save = ["tee", {file}] }}"#));
    scene.log_in();
    scene.home.run(&["restart"]).success();
    fs::remove_file(&scene.file).unwrap();
    let unsure = report(&scene.home, 0);
    assert!(
        unsure.contains("bearerd token URL") && !unsure.contains("Nothing is wrong"),
        "{unsure}"
    );
    scene.token().failure(FIX_YOUR_SETUP);
    assert_says(&report(&scene.home, FIX_YOUR_SETUP), &["WRONG  logins"]);
}

#[test]
fn an_issuer_that_is_down_or_untrusted_is_reported() {
    let ls = FakeLs::start();
    answer_on_time(&ls, 503);
    assert_says(&report(&Home::with_keys(&ls), TRY_LATER), &["out of service"]);
    ls.hang_up();
    assert_says(&report(&Home::with_keys(&ls), TRY_LATER), &["cannot talk to"]);
    let untrusted = FakeLs::over_tls(Authority::generate().certify("127.0.0.1"));
    assert_says(&report(&Home::with_keys(&untrusted), TRY_LATER), &["certificate"]);
}

#[test]
fn a_wrong_clock_is_reported() {
    let ls = FakeLs::start();
    for (date, side) in
        [("Sat, 01 Jan 2000 00:00:00 GMT", "ahead of"), ("Fri, 01 Jan 2100 00:00:00 GMT", "behind")]
    {
        ls.reply_with(404, &[("date", date)], "");
        assert_says(&report(&Home::with_keys(&ls), FIX_YOUR_SETUP), &[side, "NTP"]);
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_others_can_read_is_reported_and_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.token();
    home.stop();
    answer_on_time(&ls, 404);
    let before = home.entries();
    let cache = home.paths().token_cache();
    fs::set_permissions(cache, fs::Permissions::from_mode(0o644)).unwrap();
    assert_says(&report(&home, FIX_YOUR_SETUP), &["$BEARERD_HOME/token.db is open", "chmod 600"]);
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o777, 0o644);
    assert_eq!(home.entries(), before);
    fs::set_permissions(cache, fs::Permissions::from_mode(0o600)).unwrap();
    report(&home, 0);
}

#[cfg(unix)]
#[test]
fn a_daemon_that_lost_its_socket_is_reported() {
    let home = Home::empty();
    let _daemon = home.serve();
    fs::remove_file(home.endpoint()).unwrap();
    assert_says(&report(&home, FIX_YOUR_SETUP), &["has the lock", "bearerd restart"]);
}

#[test]
fn only_a_rivals_live_token_for_one_of_our_keys_is_reported() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.token();
    answer_on_time(&ls, 404);
    let insert = |app_key: &str, year| super::status::give_rival_a_token(&home, app_key, year);
    insert(&Keys::default().app_key, 2000);
    insert("another key", 2100);
    report(&home, 0);

    insert(&Keys::default().app_key, 2100);
    assert_says(&report(&home, FIX_YOUR_SETUP), &["ls: the mcp-lsopenapi server has a live token"]);
    let id = home.account().id;
    assert_says(&report(home.drop_keys(), FIX_YOUR_SETUP), &[&format!("{id}: the mcp-lsopenapi")]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_service_is_asked_about_and_its_socket_is_not_woken() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixListener;

    let mut home = Home::empty();
    let (root, private) = (home.root().to_owned(), fs::Permissions::from_mode(0o700));
    home.unset("BEARERD_HOME").set("PATH", &root);
    let (units, systemctl) = (root.join(".config/systemd/user"), root.join("systemctl"));
    fs::create_dir_all(&units).unwrap();
    fs::write(units.join("bearerd.service"), "").unwrap();
    fs::create_dir_all(home.paths().folder()).unwrap();
    let socket = UnixListener::bind(home.endpoint()).unwrap();
    socket.set_nonblocking(true).unwrap();
    for path in [home.paths().folder(), &home.endpoint()] {
        fs::set_permissions(path, private.clone()).unwrap();
    }
    for (script, code, words) in [
        ("exit 0", 0, "bearerd.service is active"),
        (r#"test "$2" != is-active"#, FIX_YOUR_SETUP, "but not active"),
        ("exit 1", FIX_YOUR_SETUP, "enable-linger"),
    ] {
        // By a child: a file that this process has open for writing may not run yet.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#;
        let mut shell = home.program("/bin/sh");
        assert!(shell.args(["-c", write]).arg(&systemctl).arg(script).status().unwrap().success());
        fs::set_permissions(&systemctl, private.clone()).unwrap();
        assert_says(&report(&home, code), &[words]);
    }
    fs::write(units.join("bearerd.service"), "[Service]\nExecStart=:\"/gone/50%%\" serve").unwrap();
    assert_says(&report(&home, FIX_YOUR_SETUP), &["/gone/50%, which is no", "service install"]);
    assert_eq!(socket.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
