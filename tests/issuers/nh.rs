//! What NH alone does: the secret in a URL, and one origin that issues for two markets.

use serde_json::json;

use super::scene;
use crate::secrecy::{assert_in_no_file, holds};
use crate::support::{Authority, Broker, FakeBroker, FakeLs, Home, assert_says, response};

/// Asks for a token, which must fail with `words`, and looks for the URL wherever it could be.
fn assert_fails_without_the_url(home: &mut Home, words: &str) {
    home.set("BEARERD_LOG", "trace");
    let commands: [&[&str]; 5] =
        [&["token"], &["token", "--json"], &["status"], &["status", "--json"], &["doctor"]];
    let said = commands.map(|arguments| home.run(arguments)).map(|end| end.stdout + &end.stderr);
    assert_says(&said[0], &[words]);
    let (secret, said) = (FakeBroker::secret(), said.concat());
    // The second is a part of the secret that no encoding changes.
    let hidden = [&secret[..21], "theFakeBroker", FakeBroker::KEY, "appsecretkey"];
    assert!(!hidden.iter().any(|part| holds(&said, part)), "{said}");
    assert_in_no_file(home, &hidden);
}

#[test]
fn no_reply_gets_the_url_of_a_token_request_into_a_message() {
    type Fault = fn(&FakeLs);
    let faults: [(Fault, &str); 8] = [
        (FakeLs::hang_up, "cannot talk"),
        (|server| server.echo(200), "HTTP 200"),
        (|server| server.echo(403), "HTTP 403"),
        (|server| server.echo(429), "too often"),
        (|server| server.reply_with(200, &[], vec![b' '; 1 << 17]), "64 KiB"),
        (|server| server.reply_with(403, &[], r#"{"error_code":"IGW40032"}"#), "refused"),
        (
            |server| {
                server.script(|it| response(307, &[("location", &it.uri().to_string())], ""));
            },
            "redirect",
        ),
        (
            |server| {
                let token = |url: String| json!({ "access_token": url }).to_string();
                server.script(move |it| response(200, &[], token(it.uri().to_string())));
            },
            "not a token",
        ),
    ];
    for (cause, words) in faults {
        let (server, _fake, mut home) = scene(Broker::NH);
        cause(&server);
        assert_fails_without_the_url(&mut home, words);
    }
}

#[test]
fn no_failure_to_connect_does() {
    let untrusted = FakeLs::over_tls(Authority::generate().certify("127.0.0.1"));
    let mut home = FakeBroker::on(&untrusted, Broker::NH).home();
    assert_fails_without_the_url(&mut home, "certificate");

    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (_server, _fake, mut home) = scene(Broker::NH);
    home.set("NHPLUG_BASE_URL", format!("http://{}", closed.local_addr().unwrap()));
    assert_fails_without_the_url(&mut home, "cannot talk");
}

#[test]
#[ignore = "takes half a minute; .ci/privileged runs it"]
fn no_time_out_does() {
    let (server, _fake, mut home) = scene(Broker::NH);
    server.stall();
    assert_fails_without_the_url(&mut home, "no answer in time");
}

#[test]
fn a_paper_account_with_a_base_url_gets_its_token_there() {
    let (_server, fake, mut home) = scene(Broker::NH);
    assert!(fake.accepts(&home.set("NHPLUG_MARKET", "paper").token()));
}

#[cfg(unix)]
#[test]
fn a_wrapped_program_gets_the_base_url_of_its_market_and_can_still_ask_for_a_token() {
    let script = r#"echo "$NHPLUG_BASE_URL"; "$0" token nh"#;
    for (market, url) in
        [("real", "https://api.nhplug.com:8443"), ("paper", "https://moapi.nhplug.com:8443")]
    {
        let (_server, _fake, mut home) = scene(Broker::NH);
        let token = home.set("NHPLUG_MARKET", market).token();
        let said = home.run(&["run", "sh", "-c", script, crate::support::BEARERD]).success();
        assert_eq!(said, format!("{url}\n{token}"));
    }
}

/// At NH's own origins, in a network that has only the test's proxy.
#[cfg(target_os = "linux")]
mod both_markets {
    use bearerd::clock::{DAY, MINUTE};

    use super::*;
    use crate::support::{Front, Timeline, isolated, wait_until};

    struct Scene {
        time: Timeline,
        fake: FakeBroker,
        proxy: Front,
        _authority: Authority,
    }

    impl Scene {
        /// One key as `nh` and as `nh:paper`. Only the real origin has a certificate.
        fn start() -> Self {
            let ((server, fake, mut home), authority) = (scene(Broker::NH), Authority::generate());
            let behind = server.origin().trim_start_matches("http://").parse().unwrap();
            let proxy = Front::start(behind, authority.certify("api.nhplug.com"), true);
            home.unset("NHPLUG_BASE_URL").set("SSL_CERT_FILE", authority.file());
            home.set("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
            home.set("NHPLUG_APP_KEY_PAPER", FakeBroker::KEY).set("NHPLUG_MARKET_PAPER", "paper");
            home.set("NHPLUG_APP_SECRET_PAPER", FakeBroker::secret());
            Self { time: Timeline::in_home(home, server), fake, proxy, _authority: authority }
        }

        /// The token of both, which are asked for it at once.
        fn token(&self, flags: &[&str], input: &str) -> String {
            let home = &self.time.home;
            let ask = |name| home.run_with_input(&[&["token", name], flags].concat(), input);
            let [real, paper] = std::thread::scope(|scope| {
                let asking = ["nh", "nh:paper"].map(|name| scope.spawn(move || ask(name)));
                asking.map(|thread| thread.join().unwrap().success())
            });
            assert!(real == paper && self.fake.accepts(&real));
            real
        }
    }

    #[test]
    #[ignore = "needs namespaces; .ci/privileged runs it"]
    fn they_share_each_issuance_and_keep_their_own_origins() {
        isolated(|| {
            let scene = Scene::start();
            let Scene { time, fake, proxy, .. } = &scene;
            let first = scene.token(&[], "");
            assert_eq!(fake.ledger().attempts, 1);

            fake.ledger().token = None;
            scene.token(&["--refused"], &first);
            assert_eq!(fake.ledger().attempts, 2);

            let second = scene.token(&[], "");
            time.pass(DAY - 4 * MINUTE);
            let has_renewed = |name| time.home.run(&["token", name]).success() != second;
            wait_until("both to renew", || ["nh", "nh:paper"].into_iter().all(has_renewed));
            scene.token(&[], "");
            assert_eq!(fake.ledger().attempts, 3);

            let paper = time.home.run(&["token", "nh:paper", "--json"]).json();
            assert_eq!(paper["origin"], "https://moapi.nhplug.com:8443");
            assert!(proxy.tunnels.try_iter().all(|it| it.starts_with("CONNECT api.nhplug.com:")));
        });
    }

    #[test]
    #[ignore = "needs namespaces; .ci/privileged runs it"]
    fn a_cached_token_is_shared_too_but_not_with_a_wrong_secret() {
        isolated(|| {
            let mut scene = Scene::start();
            let token = scene.time.home.run(&["token", "nh"]).success();
            scene.time.home.stop();
            scene.time.home.set("NHPLUG_APP_SECRET_PAPER", "not-the-secret");
            // One started on demand would have the real clock, by which the token may be of the future.
            scene.time.restart();
            let home = &scene.time.home;
            assert_says(&home.run(&["token", "nh:paper"]).failure(78), &["IGW40032"]);
            scene.time.home.set("NHPLUG_APP_SECRET_PAPER", FakeBroker::secret());
            assert_eq!((scene.token(&[], ""), scene.fake.ledger().grants), (token, 1));
        });
    }

    #[test]
    #[ignore = "needs namespaces; .ci/privileged runs it"]
    fn doctor_tries_the_way_to_a_paper_accounts_issuer() {
        isolated(|| {
            let mut scene = Scene::start();
            let home = scene.time.home.unset("NHPLUG_APP_KEY").unset("NHPLUG_APP_SECRET");
            home.stop();
            assert_says(&home.run(&["doctor"]).stdout, &["https://api.nhplug.com:8443 answers"]);
        });
    }
}
