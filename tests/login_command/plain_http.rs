//! `allow_http`.

use bearerd_proto::ErrorCode;

use super::{TOKEN, paste};
use crate::support::{Home, assert_says};

/// Does what the refusal `said` advises.
fn follow_advice(said: &str, home: &Home) {
    let quoted: Vec<_> = said.split('`').collect();
    assert_says(quoted[4], &[home.paths().config().to_str().unwrap()]);
    home.configure(format!("{}\n{}\n", quoted[3], quoted[1]));
}

#[test]
fn it_is_refused_until_the_advice_is_followed() {
    let (home, url) = (Home::empty(), "http://mcp.test:8123/mcp");
    for verb in ["login", "token", "headers", "mcp"] {
        assert_says(&home.run(&[verb, url]).failure(78), &["plain http", "allow_http"]);
    }
    home.run(&["start"]).success();
    assert_eq!(home.wire().token(url).err().unwrap().code, ErrorCode::BadSetup);
    follow_advice(&paste(&home, url, TOKEN).failure(78), &home);
    paste(&home, url, TOKEN).success();
    assert_eq!(home.wire().token(url).unwrap().origin, "http://mcp.test:8123");
    paste(&home, "http://mcp.test:8123/other", TOKEN).failure(78);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn it_reaches_the_servers_own_host_and_no_other() {
    use std::sync::{Arc, Mutex};

    use super::{call_tool, consent};
    use crate::support::{FakeLs, OAuth, isolated, response};

    isolated(|| {
        let (mut home, listener, proxy) = (Home::empty(), FakeLs::start(), FakeLs::start());
        home.set("HTTPS_PROXY", proxy.origin());
        let origin = listener.origin().replace("127.0.0.1", "mcp.test");
        let token_host = Arc::new(Mutex::new("loopback.test"));
        let (oauth, issuer, host) = (OAuth::default(), origin.clone(), token_host.clone());
        listener.script(move |request| {
            assert!(request.headers()["host"].as_bytes().starts_with(b"mcp.test"));
            let (path, body) = (request.uri().path(), String::from_utf8_lossy(request.body()));
            let mut reply = match oauth.answer(&issuer, path, &body) {
                Some(reply) => reply,
                None if path != "/mcp" => return response(404, &[], ""),
                None if !request.headers().contains_key("authorization") => {
                    return response(401, &[("www-authenticate", "Bearer")], "");
                }
                None => serde_json::json!({ "jsonrpc": "2.0", "id": 1, "result": "it ran" }),
            };
            if let Some(endpoint) = reply.get_mut("registration_endpoint") {
                let named = endpoint.as_str().unwrap().replace("mcp.test", &host.lock().unwrap());
                *endpoint = named.into();
            }
            response(200, &[("content-type", "application/json")], reply.to_string())
        });
        let url = format!("{origin}/mcp");
        follow_advice(&home.run(&["login", &url]).failure(78), &home);
        assert_says(&home.run(&["login", &url]).failure(78), &["not an https URL"]);
        *token_host.lock().unwrap() = "mcp.test";
        let login = home.spawn(&["login", &url]);
        consent(&home, &login, &url, 0);
        login.finish().success();
        assert_eq!(
            home.run_with_input(&["token", &url, "--refused"], "access-1").success(),
            "access-2"
        );
        assert_says(&home.run(&["headers", &url]).success(), &["Bearer access-2"]);
        assert_says(&call_tool(&home, &url), &["it ran"]);
        assert_eq!(proxy.arrivals(), 0);
    });
}
