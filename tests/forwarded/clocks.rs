//! A far clock that is minutes or hours off, either way.

use bearerd::clock::{self, HOUR, MINUTE, Millis, SECOND};
use bearerd::sandbox::TOKEN_PATH;
use serde_json::Value;

use super::{Forwarder, Scene};
use crate::run::server::{FINE, ORDER, Server};
use crate::support::{BEARERD, FakeLs, Home, WallClock, assert_says, wait_for};

/// The last two are longer than a token lasts.
const ERRORS: [Millis; 4] = [-7 * MINUTE, 7 * MINUTE, -30 * HOUR, 30 * HOUR];

fn scene_with_error(error: Millis) -> (Scene, WallClock) {
    let mut scene = Scene::start();
    let clock = WallClock::install(&mut scene.far);
    clock.advance(error);
    (scene, clock)
}

#[track_caller]
fn assert_close(found: Millis, expected: Millis) {
    assert!((found - expected).abs() < 2 * MINUTE, "{found} is far from {expected}");
}

/// The call log's row of an order that was sent.
pub fn sent_order(home: &Home) -> Value {
    wait_for("the order's record", || {
        let rows = home.run(&["calls", "--orders", "--json"]).success();
        rows.lines().map(|row| row.parse::<Value>().unwrap()).find(|row| row["outcome"] == "sent")
    })
}

#[test]
fn a_run_sends_orders_and_logs_them_by_the_daemons_clock() {
    for error in ERRORS {
        let (scene, _clock) = scene_with_error(error);
        let server = Server::start(&scene.far, &[]);
        // The run did not hand this token out, so the daemon must recognize it.
        assert_eq!(server.call(ORDER, &scene.token), FINE);
        let ordered = clock::now().wall;
        let row = sent_order(&scene.near);
        let time: jiff::Timestamp = row["time"].as_str().unwrap().parse().unwrap();
        assert_close(time.as_millisecond(), ordered);
        assert_eq!((&row["program"], &row["pid"]), (&"sh".into(), &Value::Null));

        let reply = server.post(TOKEN_PATH, "", &server.stand_ins()).reply().json();
        let end = scene.near.account().expires_at.unwrap() * SECOND;
        assert_close(clock::now().wall + reply["expires_in"].as_i64().unwrap() * SECOND, end);
    }
}

#[test]
fn a_read_only_run_states_a_tokens_end_on_its_own_clock() {
    for error in ERRORS {
        let (scene, _clock) = scene_with_error(error);
        let inner = ["run", "--read-only", "--", BEARERD, "token", "--json"];
        let end = scene.far.run(&inner).json()["expires_at"].as_i64().unwrap();
        assert_close(end * SECOND, scene.near.account().expires_at.unwrap() * SECOND + error);
    }
}

#[test]
fn status_shows_the_daemons_spans() {
    let ls = FakeLs::with_lifetime(5 * HOUR + 30 * MINUTE);
    let mut near = Home::with_keys(&ls);
    let pinned = WallClock::install(&mut near);
    pinned.pin(clock::now().wall);
    let (_daemon, mut far) = (near.serve(), Home::empty());
    near.token();
    let _forwarder = Forwarder::start(&Forwarder::point(&mut far), &near);
    let clock = WallClock::install(&mut far);
    for error in ERRORS {
        clock.set(pinned.now() + error);
        assert_says(&far.run(&["status"]).success(), &["up 0s", " 5h "]);
    }
}
