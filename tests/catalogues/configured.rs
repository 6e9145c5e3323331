//! What `config.toml` can make a read: of an issuer that it describes, and of a broker.

use super::catalogue::{ALL, KIWOOM, LS, TOSS};
use super::request::Request;
use super::scene::Way::BaseUrl;
use super::scene::{Scene, take_any_call};
use crate::support::{BEARERD, Broker, FakeBroker, FakeLs, Home, assert_says};

/// Toss's token endpoint is a standard one, so its fake serves for an issuer that we do not know.
fn generic(settings: &str) -> Scene {
    let origin = FakeLs::start();
    let arrivals = take_any_call(&origin, FakeBroker::on(&origin, Broker::TOSS).answerer());
    let mut home = Home::empty();
    home.set("ACME_CLIENT_ID", FakeBroker::KEY).set("ACME_CLIENT_SECRET", FakeBroker::secret());
    home.configure(format!(
        "[issuer.acme]\ntoken_url = '{}/oauth2/token'\n\
         client_authentication = 'client_secret_post'\n{settings}",
        origin.origin()
    ));
    Scene::log_in(origin, home, arrivals, "/oauth2/token", ["ACME_CLIENT_ID", "ACME_CLIENT_SECRET"])
}

/// As `config.toml` writes a call.
fn entry(request: &Request) -> String {
    let name: String = request.headers.iter().map(|(_, name)| format!(" {name}")).collect();
    format!("'{} {}{name}'", request.method, request.path)
}

#[test]
fn a_generic_issuer_gets_only_get_and_head() {
    let scene = generic("");
    for method in ["GET", "HEAD"] {
        scene.assert_passes(&Request::new(method, "/things"), BaseUrl);
    }
    for method in ["POST", "PUT", "PATCH", "DELETE", "OPTIONS", "get"] {
        assert_eq!(scene.assert_blocked(&Request::new(method, "/things"), BaseUrl).status, 403);
    }
    let get = || Request::new("GET", "/things");
    let headers = vec![("X-HTTP-Method-Override".into(), "DELETE".into())];
    scene.assert_blocked(&Request { headers, ..get() }, BaseUrl);
    scene.assert_blocked(&Request { query: vec!["_method=DELETE".into()], ..get() }, BaseUrl);
}

#[test]
fn a_read_that_is_added_to_a_generic_issuer_passes_and_no_more() {
    let scene = generic("[reads]\nacme = ['POST /search']");
    scene.assert_passes(&Request::new("POST", "/search"), BaseUrl);
    for (method, path) in [("PUT", "/search"), ("POST", "/search/x"), ("POST", "/search/../buy")] {
        scene.assert_blocked(&Request::new(method, path), BaseUrl);
    }
}

#[test]
fn a_call_that_a_catalogue_lacks_is_blocked_until_it_is_added() {
    let named = |path, header: &str, name: &str| Request {
        headers: vec![(header.into(), name.into())],
        ..Request::new("POST", path)
    };
    for (catalogue, request) in [
        (LS, named("/stock/market-data", "tr_cd", "t9999")),
        (KIWOOM, named("/api/dostk/stkinfo", "api-id", "ka99999")),
        (TOSS, Request::new("GET", "/api/v1/dividends")),
    ] {
        Scene::at(&catalogue, "").assert_blocked(&request, BaseUrl);
        let settings = format!("[reads]\n{} = [{}]", catalogue.issuer, entry(&request));
        Scene::at(&catalogue, &settings).assert_passes(&request, BaseUrl);
    }
}

/// What `run` says as it refuses to start with `entry` among the reads.
fn refusal(scene: &Scene, issuer: &str, entry: &str) -> String {
    scene.home.configure(format!("[reads]\n{issuer} = [{entry}]"));
    let run = scene.home.run(&["run", "--read-only", "--", BEARERD, "--version"]);
    assert!(run.code != Some(0) && run.stdout.is_empty(), "{entry}");
    run.stderr
}

#[test]
fn a_run_does_not_start_if_a_known_order_is_added() {
    for catalogue in &ALL {
        let scene = Scene::at(catalogue, "");
        for change in catalogue.reads_and_changes().1 {
            let said = refusal(&scene, catalogue.issuer, &entry(&Request::of(catalogue, change)));
            assert_says(&said, &["line 2", "cannot be added as a read"]);
        }
    }
}

#[test]
fn a_run_does_not_start_if_an_added_wildcard_covers_an_order() {
    let said = refusal(&Scene::at(&TOSS, ""), "toss", "'POST /api/v1/*'");
    assert_says(&said, &["could be an order"]);
}
