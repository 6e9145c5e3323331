//! An MCP server that is its own authorization server, and consents to everything.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{FakeLs, response};

/// The authorization side, for any HTTP server to put in front of its `/mcp`.
///
/// Clients are `client-1`, `client-2` and so on, and tokens `access-1` with `refresh-1`.
#[derive(Clone, Default)]
pub struct OAuth {
    /// The path and the body of each request.
    requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl OAuth {
    /// The RFC 8414 document of the server at `origin`, which revokes nothing.
    pub fn metadata(origin: &str) -> Value {
        json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        })
    }

    /// The body of the reply, or `None` if `path` is none of its endpoints.
    pub fn answer(&self, origin: &str, path: &str, body: &str) -> Option<Value> {
        self.requests.lock().unwrap().push((path.into(), body.into()));
        let count = self.received(path).len();
        Some(match path {
            "/.well-known/oauth-protected-resource/mcp" => {
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] })
            }
            "/.well-known/oauth-authorization-server" => {
                let mut metadata = Self::metadata(origin);
                metadata["revocation_endpoint"] = format!("{origin}/revoke").into();
                metadata
            }
            "/register" => {
                let mut client: Value = serde_json::from_str(body).unwrap();
                client["client_id"] = format!("client-{count}").into();
                client["vendor"] = json!({ "tier": [1, "둘"] });
                client
            }
            "/token" => json!({
                "access_token": format!("access-{count}"),
                "refresh_token": format!("refresh-{count}"),
                "token_type": "Bearer",
                "expires_in": 3600,
                "vendor": { "team": 7 },
                // As deep as a reply can be, and so too deep for a document.
                "deep": (0..126).fold(json!(0), |inner, _| json!([inner])),
            }),
            "/revoke" => json!({}),
            _ => return None,
        })
    }

    fn received(&self, path: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|(to, _)| to == path).map(|(_, body)| body.clone()).collect()
    }
}

/// [`OAuth`] on a port of its own, with an `/mcp` that takes any token.
pub struct ProtectedServer {
    /// Its issuer too.
    pub origin: String,
    oauth: OAuth,
    _listener: FakeLs,
}

impl ProtectedServer {
    /// One that has registered no client yet.
    pub fn start() -> Self {
        Self::on(FakeLs::start())
    }

    /// The same, on the port of `listener`, and over its TLS if it has any.
    pub fn on(listener: FakeLs) -> Self {
        let (origin, oauth) = (listener.origin().to_owned(), OAuth::default());
        let (issuer, endpoints) = (origin.clone(), oauth.clone());
        listener.script(move |request| {
            let (path, body) = (request.uri().path(), String::from_utf8_lossy(request.body()));
            match endpoints.answer(&issuer, path, &body) {
                Some(reply) => {
                    response(200, &[("content-type", "application/json")], reply.to_string())
                }
                None if path != "/mcp" => response(404, &[], ""),
                None if request.headers().contains_key("authorization") => response(200, &[], "{}"),
                None => response(401, &[("www-authenticate", "Bearer")], ""),
            }
        });
        Self { origin, oauth, _listener: listener }
    }

    /// The URL to log in to.
    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// The bodies that were sent to `path`.
    pub fn received(&self, path: &str) -> Vec<String> {
        self.oauth.received(path)
    }
}
