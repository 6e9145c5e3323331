//! What the program is given for the proxy, what stays of the user's own settings, and what `run`
//! says when the program goes round it.

use std::fs;
use std::path::Path;

use super::server::Server;
use super::tunnel::LS;
use crate::support::{Authority, BEARERD, FakeLs, Home, assert_says, wait_until};

const BUNDLES: [&str; 4] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

fn roots(server: &Server, variable: &str) -> String {
    fs::read_to_string(&server.variables[variable]).unwrap()
}

#[test]
fn each_bundle_has_the_runs_root_beside_those_that_the_program_would_have_had() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let usual = Server::start(&home, &[]);
    let counts = BUNDLES.map(|name| roots(&usual, name).matches("BEGIN CERTIFICATE").count());
    assert!(counts[..3].iter().all(|&count| count > 100) && counts[3] == 1, "{counts:?}");

    let own = BUNDLES.map(|_| Authority::generate());
    BUNDLES.iter().zip(&own).for_each(|(name, it)| _ = home.set(name, it.file()));
    let server = Server::start(&home, &[]);
    for (name, authority) in BUNDLES.iter().zip(&own) {
        let bundle = roots(&server, name);
        assert!(bundle.contains(&fs::read_to_string(authority.file()).unwrap()), "{name}");
        assert_eq!(bundle.matches("BEGIN CERTIFICATE").count(), 2, "{name}");
        server.open_trusting(LS, &server.variables[*name]).unwrap();
    }
    let folder = home.root().join("roots");
    fs::create_dir(&folder).and_then(|()| fs::copy(own[0].file(), folder.join("a.0"))).unwrap();
    let with_folder = Server::start(home.set("REQUESTS_CA_BUNDLE", folder), &[]);
    assert!(
        roots(&with_folder, "REQUESTS_CA_BUNDLE")
            .contains(&fs::read_to_string(own[0].file()).unwrap())
    );

    assert!(server.open_trusting(LS, &usual.variables["SSL_CERT_FILE"]).is_err(), "one run's root");
    wait_until("the cause", || server.run.stderr().contains("does not trust"));
}

#[test]
fn no_key_is_written_and_the_files_go_with_the_run() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let files = || {
        home.entries()
            .into_iter()
            .filter(|it| it.is_file() && it.to_string_lossy().contains("runs"))
    };
    let (killed, living) = (Server::start(&home, &[]), Server::start(&home, &[]));
    let bundles = [&killed, &living].map(|server| server.variables["SSL_CERT_FILE"].clone());
    for file in files().filter(|it| it.extension().is_some_and(|it| it != "lock")) {
        assert!(!fs::read_to_string(file).unwrap().contains("PRIVATE KEY"));
    }
    killed.run.kill();
    let before = files().count();
    home.run(&["run", "--", BEARERD, "--version"]).success();
    assert_eq!(bundles.map(|file| Path::new(&file).exists()), [false, true]);
    assert_eq!(files().count(), before / 2);
}

#[test]
fn no_broker_stays_exempt_from_the_proxy_and_other_hosts_do() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let list = "intranet.test, .co.kr,*.KIWOOM.com,openapi.tossinvest.com:443,::1,10.0.0.0/8";
    let server = Server::start(home.set("no_proxy", list), &[]);
    assert_eq!(server.variables["NO_PROXY"], "intranet.test,::1,10.0.0.0/8");

    home.set("no_proxy", "*").set("HTTP_PROXY", "http://localhost:1");
    let server = Server::start(&home, &[]);
    assert!(
        ["NO_PROXY", "no_proxy", "HTTP_PROXY"].iter().all(|it| !server.variables.contains_key(*it))
    );
}

#[test]
fn no_proxy_sets_none_of_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let server = Server::start(&home, &["--no-proxy"]);
    for name in BUNDLES.iter().chain(&["HTTPS_PROXY", "PYTHONPATH", "NODE_USE_ENV_PROXY"]) {
        assert!(!server.variables.contains_key(*name), "{name}");
    }
    assert_eq!(server.token(), home.token());
}

#[test]
fn a_program_that_never_calls_is_told_of_and_one_that_does_is_not() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let said = |flags: &[&str]| {
        home.run(&[&["run"], flags, &["--", BEARERD, "--version"]].concat()).stderr
    };
    assert_says(
        &said(&[]),
        &["no request", "without a client library", "ignores HTTPS_PROXY", "--url-var"],
    );
    assert_says(&said(&["--no-proxy"]), &["no request", "hard-coded", "drop `--no-proxy`"]);

    let server = Server::start(&home, &[]);
    let _unused = server.open(LS);
    let said = server.run.finish_input().stderr;
    assert!(said.contains("but sent no call") && !said.contains("ignores"), "{said}");

    let server = Server::start(&home, &[]);
    let token = server.tunnel_token(&server.stand_ins());
    assert_says(&server.run.finish_input().stderr, &["logged in, but no call"]);

    let server = Server::start(&home, &[]);
    server.tunnel_call("t1102", &token);
    assert_eq!(server.run.finish_input().stderr.trim(), "listed");
}

#[cfg(unix)]
#[test]
fn a_daemon_that_the_program_starts_has_nothing_of_the_proxy() {
    let authority = Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
    let mut home = Home::with_keys(&ls);
    home.set("SSL_CERT_FILE", authority.file());
    // The program has the real keys from a file, as a `.env` would give them.
    let (keys, file) = (bearerd::sandbox::Keys::default(), home.root().join("keys"));
    let (key, secret, origin) = (keys.app_key, keys.secret, ls.origin());
    fs::write(
        &file,
        format!("export LS_APPKEY={key} LS_APPSECRETKEY={secret} LS_BASEURL={origin}"),
    )
    .unwrap();
    let script = r#""$0" stop; . "$1"; "$0" start"#;
    home.run(&["run", "--", "sh", "-ec", script, BEARERD, file.to_str().unwrap()]).success();
    // With another route than ours, it would need a holder. The run's bundle is gone by now.
    assert!(ls.accepts(&home.token()));
    assert_eq!(home.status().holders, [0; 0]);
}

#[cfg(unix)]
#[test]
fn a_bot_that_makes_no_call_is_told_of_once_while_it_runs_and_an_idle_mcp_server_is_not() {
    use crate::support::Process;

    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    // Its stdin is a pipe, as under a host. It starts first, so its time is up before the bot's.
    let server = Server::start(&home, &[]);
    let script = "until [ -e stop ]; do sleep 0.1; done";
    let mut bot = Process::spawn(&mut home.command(&["run", "--", "sh", "-c", script]));
    bot.wait_for_message("reached the gateway in its first 20 s");
    assert_eq!(server.run.stderr().trim(), "listed");
    fs::write(home.root().join("stop"), "").unwrap();
    assert_eq!(bot.finish().stderr.lines().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_program_that_a_signal_ends_is_not_told_of() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    for (script, is_told) in [("kill -TERM $$", false), ("exit 130", false), ("exit 1", true)] {
        let said = home.run(&["run", "--", "sh", "-c", script]).stderr;
        assert_eq!(said.contains("no request"), is_told, "{script}: {said}");
    }
}
