//! A mistake in `config.toml` disables the entry that it is in, and no other.

use super::scene::{Scene, file_store};
use crate::support::{BEARERD, FakeLs, Home, assert_says};

/// Each is meant for a server at `other.invalid`.
const MISTAKES: [&str; 9] = [
    "[server.\"https://other.invalid\"]\rstore = 'memory'",
    "[server.\"https://other.invalid\"]\nscope = ['a']",
    "[server.\"https://other.invalid\"]\nclient_id = unquoted",
    "[server.\"https://other.invalid\"]\nclient_id = '''unclosed",
    "[server.\"https://other.invalid\"]\nscopes = ['unclosed'",
    "[server.\"https://other.invalid\"\nstore = 'memory'",
    "server.\"https://other.invalid\"]\nstore = 'memory'",
    "[servers.\"https://other.invalid\"]\nstore = 'memory'",
    "[server.\"htps://other.invalid\"]\nstore = 'memory'",
];

#[test]
fn another_login_goes_on_with_its_own_settings() {
    let scene = Scene::with_file();
    scene.log_in();
    let token = scene.token().success();
    let own = format!("[server.\"{}\"]\n{}", scene.url, file_store(&scene.file));
    for mistake in MISTAKES {
        for text in [format!("{mistake}\n{own}"), format!("{own}\n{mistake}")] {
            scene.home.stop();
            scene.home.configure(&text);
            assert_eq!(scene.token().success(), token, "{text}");
            let refusal = scene.home.run(&["token", "https://other.invalid"]).failure(78);
            assert_says(&refusal, &["config.toml, line "]);
        }
    }
}

#[test]
fn run_and_a_bare_token_go_on() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    for mistake in MISTAKES {
        home.configure(mistake);
        assert!(ls.accepts(&home.token()), "{mistake}");
        home.run(&["run", "--", BEARERD, "--version"]).success();
    }
}

#[test]
fn a_broken_entry_keeps_its_last_good_value_and_never_gets_the_default() {
    let scene = Scene::with_file();
    scene.log_in();
    let first = scene.token().success();
    scene.configure("stor = 'memory'");
    let second = scene.refuse(&first);
    assert!(second != first && scene.text().contains(second.trim()));
    scene.home.stop();
    assert_says(&scene.token().failure(78), &["line 2: unknown setting"]);
}

#[test]
fn broken_limits_keep_their_last_good_value_or_give_no_turn() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure("[limits.ls]\nt1102 = 0.001");
    home.token();
    home.client().pace("ls", "t1102").unwrap();
    home.configure("[limits.ls]\nt1102 = fast");
    assert_says(&home.status().warnings.concat(), &["line 2"]);
    assert!(home.client().pace("ls", "t1102").unwrap_err().over_budget);
    home.stop();
    home.token();
    assert_says(&home.client().pace("ls", "t1101").unwrap_err().message, &["line 2"]);
    assert_says(&home.run(&["run", "--", BEARERD, "--version"]).failure(78), &["line 2"]);
}

#[test]
fn status_and_doctor_list_every_mistake_once() {
    let home = Home::empty();
    home.configure(format!("{}\n[issuer.acme]\n[limits.ls]\nt1102 = 0", MISTAKES[2]));
    home.run(&["start"]).success();
    let (status, doctor) = (home.run(&["status"]), home.run(&["doctor"]));
    for report in [status.stdout + &status.stderr, doctor.stdout] {
        for line in ["line 2: ", "line 3: ", "line 5: "] {
            assert_eq!(report.matches(line).count(), 1, "{report}");
        }
    }
    assert!(home.status().problems.iter().all(|problem| problem.remedy.is_some()));
}
