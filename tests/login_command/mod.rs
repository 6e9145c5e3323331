//! `bearerd login`: pasted tokens, the bare command, mistaken URLs and plain HTTP.

mod bare;
mod mistakes;
mod pasted;
mod plain_http;

use std::sync::{Arc, Mutex};

use crate::support::{FakeLs, Finished, Home, Process, response, wait_for};

const TOKEN: &str = "ghp_0123456789abcdefXYZ";
const CALL: &str =
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"t\"}}\n";

/// An MCP server with no OAuth, which takes one value of one header.
struct FixedTokenServer {
    url: String,
    wanted: Arc<Mutex<(&'static str, String)>>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "it keeps the port open"))]
    listener: FakeLs,
}

impl FixedTokenServer {
    fn start() -> Self {
        let listener = FakeLs::start();
        let wanted = Arc::new(Mutex::new(("authorization", format!("Bearer {TOKEN}"))));
        let header = wanted.clone();
        listener.script(move |request| {
            let (name, value) = &*header.lock().unwrap();
            if request.headers().get(*name).is_none_or(|sent| sent != value) {
                return response(401, &[("www-authenticate", "Bearer")], "");
            }
            let reply = r#"{"jsonrpc":"2.0","id":1,"result":{"content":["it ran"]}}"#;
            response(200, &[("content-type", "application/json")], reply)
        });
        Self { url: format!("{}/mcp", listener.origin()), wanted, listener }
    }

    fn want(&self, header: &'static str, value: &str) {
        *self.wanted.lock().unwrap() = (header, value.into());
    }
}

fn paste(home: &Home, url: &str, input: impl AsRef<[u8]>) -> Finished {
    Process::spawn_with_input(&mut home.command(&["login", url, "--with-token"]), input).finish()
}

/// The bridge's reply to one call.
fn call_tool(home: &Home, url: &str) -> String {
    home.run_with_input(&["mcp", url], CALL).success()
}

/// Agrees to the consent that `login` announces after `earlier` others, which must be for `url`.
fn consent(home: &Home, login: &Process, url: &str, earlier: usize) {
    let state = wait_for("a login's address", || {
        Some(login.stderr().split("state=").nth(earlier + 1)?.split_once('&')?.0.to_owned())
    });
    let (account, url) = (url.into(), format!("http://127.0.0.1/?code=c&state={state}"));
    let redirect = bearerd_proto::Request::Redirect { account, url };
    home.client().call::<bearerd_proto::Done>(&redirect).unwrap();
}
