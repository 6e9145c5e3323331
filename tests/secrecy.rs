//! The secret leaves the daemon only for its issuer, and the app key and tokens never reach a file.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use bearerd::sandbox::Keys;
use bearerd_proto::{ErrorCode, mask};
use serde_json::json;

use crate::support::{FakeLs, Home, assert_says};

/// Each encoding changes this secret.
fn keys() -> Keys {
    Keys { secret: "s3cr3t+/=&?%~>>>???OfTheSecrecyTest".into(), ..Keys::default() }
}

fn traced(ls: &FakeLs) -> Home {
    ls.register(&keys());
    let mut home = Home::empty();
    home.set_account("", ls, &keys()).set("BEARERD_LOG", "trace");
    home
}

/// `value` as it is, in a form, in hex, and in base64 at any offset of a longer text.
pub fn forms(value: &str) -> Vec<String> {
    let in_a_form = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut forms = vec![value.to_owned(), in_a_form, hex::encode(value)];
    for offset in 0..3 {
        let rest = &value.as_bytes()[offset..];
        let whole_groups = &rest[..rest.len() / 3 * 3];
        forms.extend([STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|code| code.encode(whole_groups)));
    }
    forms
}

pub fn holds(text: &str, value: &str) -> bool {
    forms(value).iter().any(|form| text.contains(form))
}

#[track_caller]
pub fn assert_in_no_file(home: &Home, values: &[&str]) {
    // SQLite removes `-wal` and `-shm` when it pleases, and a socket has no content.
    let read = |path| fs::read(&path).ok().map(|bytes| (path, bytes));
    let files: Vec<_> = home.entries().into_iter().filter_map(read).collect();
    for expected in [home.paths().log(), home.paths().token_cache().into()] {
        assert!(files.iter().any(|(path, bytes)| *path == expected && !bytes.is_empty()));
    }
    for (path, bytes) in files {
        let text = String::from_utf8_lossy(&bytes);
        for value in values {
            assert!(!holds(&text, value), "{} holds {value}", path.display());
        }
    }
}

/// All that the socket and the commands say about the account.
fn transcript(home: &Home) -> String {
    let requests = [
        json!({"v": 1, "op": "token", "account": "ls"}),
        json!({"v": 1, "op": "revoke", "account": "ls"}),
        json!({"v": 1, "op": "status"}),
    ];
    let commands: [&[&str]; 6] = [
        &["token"],
        &["token", "--json"],
        &["headers"],
        &["revoke", "ls"],
        &["status"],
        &["status", "--json"],
    ];
    let mut said = String::new();
    for output in commands.map(|arguments| home.run(arguments)) {
        said.extend([output.stdout, output.stderr]);
    }
    let mut wire = home.wire();
    for request in requests {
        wire.send(format!("{request}\n"));
        said += &wire.line().unwrap();
    }
    said
}

#[test]
fn an_issuer_that_echoes_the_request_leaks_nothing() {
    let Keys { app_key, secret } = keys();
    for status in [200, 403, 500] {
        let ls = FakeLs::start();
        let home = traced(&ls);
        ls.echo(status);
        let said = transcript(&home);
        assert_says(&said, &["issuer_unavailable"]);
        assert!(ls.arrivals() > 0);
        assert!(!holds(&said, &secret) && !holds(&said, &app_key), "{said}");
        assert_in_no_file(&home, &[&secret, &app_key]);
    }
}

#[test]
fn an_echoed_revocation_leaks_nothing() {
    let ls = FakeLs::start();
    let home = traced(&ls);
    let token = home.token();
    ls.echo(500);
    let said = transcript(&home);
    assert_says(&said, &["issuer_unavailable"]);
    assert!(!holds(&said, &keys().secret), "{said}");
    assert_in_no_file(&home, &[&keys().secret, &keys().app_key, &token]);
}

#[test]
fn a_secret_that_comes_back_as_the_token_is_not_handed_out() {
    let ls = FakeLs::start();
    let home = traced(&ls);
    ls.script(|request| {
        let echo = String::from_utf8_lossy(request.body());
        let body = json!({"access_token": echo, "expires_in": 3600});
        crate::support::response(200, &[], body.to_string())
    });
    let said = transcript(&home);
    assert_says(&said, &["issuer_unavailable"]);
    assert!(!holds(&said, &keys().secret), "{said}");
}

#[test]
fn the_app_key_is_in_no_file_though_it_is_in_the_token() {
    let ls = FakeLs::start();
    let home = traced(&ls);
    let (Keys { app_key, secret }, token) = (keys(), home.token());
    assert!(holds(&token, &app_key), "as at LS, the token's `jti` is the app key");
    assert_eq!(home.sealed_tokens().len(), 1);
    assert_in_no_file(&home, &[&secret, &app_key, &token]);
    home.stop();
    assert_in_no_file(&home, &[&secret, &app_key, &token]);
}

#[test]
fn what_a_confused_client_sends_is_neither_echoed_nor_logged() {
    let ls = FakeLs::start();
    let home = traced(&ls);
    let (secret, _) = (keys().secret, home.token());
    let requests = [
        json!(secret),
        json!({"v": secret}),
        json!({"v": 1, "op": secret}),
        json!({"v": 1, "op": "status", "appsecretkey": secret}),
        json!({"v": 1, "op": "token", "account": secret}),
        json!({"v": 1, "op": "token", "account": [secret]}),
        json!({"v": 1, "op": "token", "account": "ls", "refused": secret}),
        json!({"v": 1, "op": "forget", "account": format!("ls@{secret}")}),
    ];
    let mut wire = home.wire();
    for line in requests.iter().map(ToString::to_string).chain([secret.clone()]) {
        let reply = wire.ask(&line).to_string();
        assert!(!holds(&reply, &secret) && !reply.contains(&secret.to_lowercase()), "{reply}");
    }
    assert_in_no_file(&home, &[&secret, &secret.to_lowercase()]);
}

#[test]
fn status_and_the_log_show_the_key_and_the_token_masked() {
    let ls = FakeLs::start();
    let home = traced(&ls);
    let daemon = home.serve();
    let (app_key, token) = (keys().app_key, home.token());
    for text in [home.run(&["status", "--json"]).success(), daemon.stderr()] {
        assert_says(&text, &["****0001", &mask(&token)]);
        assert!(!holds(&text, &app_key) && !holds(&text, &token), "{text}");
        assert!(!text.contains(&mask(&keys().secret)), "the secret is not shown even masked");
    }
}

#[test]
fn a_row_does_not_open_with_another_secret_and_stays_until_an_issuance_succeeds() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    home.stop();
    let sealed = home.sealed_tokens();

    home.set("LS_APPSECRETKEY", "aSecretWithATypoInIt");
    let daemon = home.serve();
    assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::BadCredentials);
    home.stop();
    daemon.finish().success();
    assert_eq!(home.sealed_tokens(), sealed);

    home.set("LS_APPSECRETKEY", Keys::default().secret);
    assert_eq!((home.token(), ls.counts().issuances), (token.clone(), 1));
    home.stop();

    ls.register(&keys());
    home.set("LS_APPSECRETKEY", keys().secret);
    let rotated = home.token();
    assert!(rotated != token && ls.accepts(&rotated));
    home.stop();
    assert_eq!((home.token(), ls.counts().issuances), (rotated, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn the_daemon_cannot_be_dumped() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;

    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    for start in ["serve", "start"] {
        let mut command = home.program("sh");
        let script = r#"ulimit -c "$(ulimit -Hc)"; exec "$0" "$1""#;
        command.args(["-c", script, crate::support::BEARERD, start]);
        // /proc gives an undumpable process to root:root. Another group makes that show
        // for root too.
        if rustix::process::geteuid().is_root() {
            command.gid(65534);
        }
        let _starter = crate::support::Process::spawn(&mut command);
        let pid = crate::support::wait_for("the daemon", || home.client().status().ok()).pid;

        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap();
        let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
        assert_eq!(core.split_whitespace().collect::<Vec<_>>(), ["0", "0", "bytes"]);
        let environment = fs::metadata(format!("/proc/{pid}/environ")).unwrap();
        assert_eq!((environment.uid(), environment.gid()), (0, 0));
        home.stop();
    }
}
