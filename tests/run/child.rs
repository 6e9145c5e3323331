//! The child's environment, its streams and its end.

use std::fs;

use bearerd::sandbox::Keys;

use super::scene;
use super::server::{FINE, Server};
use crate::support::{BEARERD, FakeLs, Home, assert_says};

const FIX_YOUR_SETUP: i32 = 78;

#[test]
fn no_variable_or_file_has_a_real_key_or_secret() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let (keys, futures) = (Keys::default(), home.add_account("_FUTURES", &ls, 2));
    home.set("COPY", format!("\"{}\"\r", keys.secret))
        .set("DSN", format!("ls://{}:{}@x", futures.app_key, futures.secret));
    let server = Server::start(&home, &[]);
    assert_eq!(server.call("t1102", &server.token()), FINE);

    let files = home.entries().into_iter().filter_map(|path| fs::read(path).ok()).flatten();
    let seen = [
        server.run.stdout(),
        server.run.stderr(),
        String::from_utf8_lossy(&files.collect::<Vec<_>>()).into(),
    ]
    .concat();
    for real in [&keys.app_key, &keys.secret, &futures.app_key, &futures.secret] {
        assert!(!seen.contains(real), "{real} was seen");
    }
    let variables = &server.variables;
    assert_eq!((variables["LS_APPKEY"].len(), variables["LS_APPSECRETKEY"].len()), (36, 32));
    assert!(variables["COPY"].contains(&variables["LS_APPSECRETKEY"]));
    assert_ne!(variables["LS_APPKEY"], variables["LS_APPKEY_FUTURES"]);

    let narrow = Server::start(&home, &["--account", "LS"]);
    assert!(!narrow.variables.contains_key("LS_APPKEY_FUTURES"));
    assert_eq!(narrow.variables["DSN"], "ls://:@x");
}

#[test]
fn keys_arrive_and_leave_under_the_servers_own_names() {
    let (ls, keys, mut home) = (FakeLs::start(), Keys::default(), Home::empty());
    home.set("MY_KEY", &keys.app_key)
        .set("MY_SECRET", &keys.secret)
        .set("LS_BASEURL", ls.origin())
        .set("MODE", "Paper");
    let flags = "--account ls --key-var MY_KEY --secret-var ls=MY_SECRET --url-var API/v1 \
                 --market-var MODE";
    let server = Server::start(&home, &flags.split(' ').collect::<Vec<_>>());
    let variables = &server.variables;
    assert_eq!(
        [&variables["MY_KEY"], &variables["MY_SECRET"]],
        [&variables["LS_APPKEY"], &variables["LS_APPSECRETKEY"]]
    );
    assert_eq!(variables["API"], format!("http://{}/v1", server.host));
    assert_eq!([&variables["MODE"], &variables["LS_MARKET"]], ["Paper", "virtual"]);
    assert!(!server.run.stdout().contains(&keys.secret));

    let token = server.token();
    home.kill_daemon();
    ls.forget_tokens();
    assert_eq!(server.call("t1102", &token), FINE, "a new daemon gets those keys too");
}

#[test]
fn a_server_that_asks_bearerd_itself_gets_the_real_account() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.add_account("_FUTURES", &ls, 2);
    for account in ["ls", "ls:futures"] {
        let wrapped = home.run(&["run", "--", BEARERD, "token", account]).success();
        assert_eq!(wrapped, home.run(&["token", account]).success());
    }
    let twice = home.run(&["run", "--", BEARERD, "run", "--", "x"]).failure(FIX_YOUR_SETUP);
    assert_says(&twice, &["only once"]);

    let status = home.status();
    assert_eq!((status.accounts.len(), status.holders.len()), (2, 0));
}

#[test]
fn a_mistake_in_the_file_does_not_let_its_issuers_secret_through() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("ACME_CLIENT_ID", "acme-id").set("ACME_CLIENT_SECRET", "acme-secret");
    let origin = ls.origin();
    home.configure(format!("[issuer.acme]\ntoken_url = '{origin}/t'\n[limits.lss]\ndefault = 1"));
    let refusal = home.run(&["run", "--", BEARERD, "--version"]).failure(FIX_YOUR_SETUP);
    assert_says(&refusal, &["config.toml", "no issuer has this name"]);
}

#[test]
fn a_withheld_account_with_a_mistake_stops_nothing_and_stays_withheld() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("KIS_APP_KEY", "the-kis-key").set("KIS_APP_SECRET", "the-kis-secret");
    home.set("DSN", "kis://the-kis-key:the-kis-secret@x");
    let server = Server::start(&home, &["--account", "ls"]);
    assert_eq!(server.call("t1102", &server.token()), FINE);
    assert!(!server.variables.contains_key("KIS_APP_SECRET"));
    assert_eq!(server.variables["DSN"], "kis://:@x");
    assert_says(&home.run(&["run", "--", "x"]).failure(FIX_YOUR_SETUP), &["KIS_MARKET"]);
}

#[test]
fn a_mistake_is_named_and_starts_nothing() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("OTHER", "another-value").set("UNEXPANDED", "${MARKET}");
    for (flags, words) in [
        ("--key-var OTHER", "LS_APPKEY and OTHER differ"),
        ("--market-var UNEXPANDED", "UNEXPANDED is an unexpanded"),
        ("--secret-var a+b", "not its value"),
        ("--account kis", "set KIS_APP_KEY and KIS_APP_SECRET"),
        ("--account nobody", "no issuer is called"),
        ("--key-var A --secret-var A", "named twice"),
    ] {
        let arguments: Vec<_> =
            ["run"].into_iter().chain(flags.split(' ')).chain(["--", "x"]).collect();
        assert_says(&home.run(&arguments).failure(FIX_YOUR_SETUP), &[words]);
    }
    let failure = |home: &mut Home| home.run(&["run", "--", "x"]).failure(FIX_YOUR_SETUP);
    assert_says(&failure(home.unset("LS_APPSECRETKEY")), &["LS_APPSECRETKEY is not"]);
    assert_says(&failure(home.drop_keys()), &["has no keys"]);
    assert!(!home.has_daemon());
}

#[test]
fn ways_round_the_gateway_are_closed_or_named() {
    let (_ls, mut home, server, _) = scene();
    assert_eq!(server.run.stderr().trim(), "listed");
    let key = bearerd_proto::key_hash(&Keys::default().app_key);
    let rival = format!(
        "CREATE TABLE tokens (key, expires_at_utc); INSERT INTO tokens VALUES ('{key}:real', \
         '2999-01-01T00:00:00Z')"
    );
    home.database(home.paths().token_cache()).execute_batch(&rival).unwrap();
    let server = Server::start(
        home.set("HTTP_PROXY", "http://127.0.0.1:9").set("NO_PROXY", "intranet"),
        &[],
    );
    assert_says(&server.run.stderr(), &["unwrapped mcp-lsopenapi"]);
    assert_eq!(server.variables["NO_PROXY"], "intranet,127.0.0.1");
}

#[test]
fn setup_prints_the_wrapped_entry() {
    let home = Home::empty();
    let program = std::path::absolute(crate::support::BEARERD).unwrap();
    let program = program.to_str().unwrap();
    let printed = home
        .run(&["setup", "cursor", "--key-var", "kis=KEY", "--", program, "-y", "@acme/kis-mcp@2"])
        .json();
    let wanted =
        ["run", "--read-only", "--key-var=kis=KEY", "--", program, "-y", "@acme/kis-mcp@2"];
    assert_eq!(printed["mcpServers"]["kis-mcp"]["args"], serde_json::json!(wanted));
    assert_says(
        &home.run(&["setup", "cursor", "--", "no-such-program"]).failure(FIX_YOUR_SETUP),
        &["cannot find"],
    );
}

#[cfg(windows)]
#[test]
fn a_cmd_shim_is_found() {
    let (_ls, mut home, _, _) = scene();
    let folder = home.root().to_owned();
    fs::write(folder.join("shim.cmd"), "@echo %1\r\n@exit /b 7\r\n").unwrap();
    let finished = home.set("PATH", folder).run(&["run", "--", "shim", "word"]);
    assert_eq!((finished.code, finished.stdout.trim()), (Some(7), "word"));
}

#[cfg(windows)]
#[test]
fn what_the_child_started_ends_when_run_is_killed() {
    let (_ls, home, _, _) = scene();
    let inner = Home::empty();
    // The grandchild is a daemon in another home, since its pipe tells whether it lives.
    let script = format!(
        "@set BEARERD_HOME={}\r\n@\"{BEARERD}\" serve\r\n",
        inner.paths().folder().display()
    );
    let shim = home.root().join("shim.cmd");
    fs::write(&shim, script).unwrap();
    let mut run = home.spawn(&["run", "--", shim.to_str().unwrap()]);
    run.wait_for_message("listening");
    assert!(inner.has_daemon());
    run.kill();
    crate::support::wait_until("the grandchild to end", || !inner.has_daemon());
    assert!(home.has_daemon());
}

#[cfg(unix)]
mod unix {
    use super::*;
    use crate::support::{Process, Signal, signal};

    fn shell(home: &Home, script: &str) -> Process {
        let mut run = home.spawn(&["run", "--", "sh", "-c", script]);
        run.wait_for_message("ready");
        run
    }

    #[test]
    fn streams_and_the_status_pass_through() {
        let (_ls, home, _, _) = scene();
        let finished = home.run_with_input(
            &["run", "--", "sh", "-c", "cat; echo said >&2; exit 7"],
            "{\"id\":1}\n",
        );
        let (own, added) = finished.stderr.split_once("bearerd: ").unwrap();
        assert_eq!((finished.code, &*finished.stdout, own), (Some(7), "{\"id\":1}\n", "said\n"));
        assert!(added.starts_with("no request") && added.lines().count() == 1, "{added}");
        assert_eq!(home.run(&["run", "--", "sh", "-c", "kill -TERM $$"]).code, None);
    }

    #[test]
    fn a_program_that_cannot_start_gets_the_remedy_for_its_cause() {
        use std::os::unix::fs::PermissionsExt;
        let (_ls, home, _, _) = scene();
        for (name, text, mode) in [("crlf", "#!/bin/sh\r\n", 0o700), ("bot.py", "", 0o600)] {
            fs::write(home.root().join(name), text).unwrap();
            fs::set_permissions(home.root().join(name), fs::Permissions::from_mode(mode)).unwrap();
        }
        for (program, remedy) in [
            ("no-such-program", "and PATH"),
            ("./crlf", "CRLF"),
            ("./bot.py", "make it executable"),
            ("bot.py", "interpreter first"),
            ("python bot.py", "no quotes"),
            ("--read-only", "before the `--`"),
        ] {
            let mut command = home.command(&["run", "--", program]);
            let finished = Process::spawn(command.current_dir(home.root())).finish();
            assert_says(&finished.failure(FIX_YOUR_SETUP), &["cannot run", remedy]);
        }
    }

    #[test]
    fn a_flag_after_the_program_is_not_taken_for_ours_in_silence() {
        let (_ls, home, _, _) = scene();
        for flag in ["--read-only", "--account=ls:paper"] {
            let finished = home.run(&["run", "echo", "a", flag]);
            assert_eq!(finished.stdout, "");
            assert_says(&finished.failure(FIX_YOUR_SETUP), &["whose flag", "then `--`"]);
        }
        let after_dashes = home.run(&["run", "echo", "--", "--read-only"]);
        assert_says(&after_dashes.failure(FIX_YOUR_SETUP), &["whose flag"]);
        assert_eq!(home.run(&["run", "echo", "--other"]).stdout, "--other\n");

        for (ours, is_told) in [(&["run"][..], true), (&["run", "--read-only"], false)] {
            let finished = home.run(&[ours, &["--", "echo", "--read-only"]].concat());
            assert_eq!(finished.stdout, "--read-only\n");
            assert_eq!(finished.stderr.contains("not read-only"), is_told);
        }
    }

    #[test]
    fn signals_reach_the_child() {
        let (_ls, home, _, _) = scene();
        for (name, sent) in [("TERM", Signal::TERM), ("USR1", Signal::USR1)] {
            let run = shell(
                &home,
                &format!("trap 'exit 9' {name}; echo ready >&2; while :; do sleep 0.05; done"),
            );
            signal(run.pid(), sent);
            run.finish().failure(9);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_child_ends_when_run_is_killed() {
        let (_ls, home, _, _) = scene();
        let pid = shell(&home, "echo $$; echo ready >&2; exec sleep 90").kill().stdout;
        crate::support::wait_until("the child to end", || {
            !fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
                .is_ok_and(|stat| !stat.contains(") Z"))
        });
    }
}
