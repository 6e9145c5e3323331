//! An MCP server that is its own authorization server, and consents to everything.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Server {
    pub origin: String,
    /// The path and the body of each request.
    requests: Arc<Mutex<Vec<(String, String)>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let server =
            Self { origin: origin.clone(), requests: Arc::default(), stopped: Arc::default() };
        let (requests, stopped) = (server.requests.clone(), server.stopped.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let _ = stream.and_then(|stream| serve(&stream, &origin, &requests));
            }
        });
        server
    }

    /// The bodies that were sent to `path`.
    pub fn received(&self, path: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|(to, _)| to == path).map(|(_, body)| body.clone()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.origin.trim_start_matches("http://"));
    }
}

fn serve(
    mut stream: &TcpStream,
    origin: &str,
    requests: &Mutex<Vec<(String, String)>>,
) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = lines.map(|line| line.to_lowercase()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
    let body = std::io::read_to_string(reader.take(length))?;
    let mut requests = requests.lock().unwrap();
    requests.push((path.into(), body.clone()));
    let count = requests.iter().filter(|(to, _)| to == path).count();
    let (status, reply) = match path {
        "/mcp" => (if header("authorization: ").is_some() { 200 } else { 401 }, json!({})),
        _ => answer(origin, path, &body, count).map_or((404, json!({})), |reply| (200, reply)),
    };
    let reply = reply.to_string();
    let headers = "www-authenticate: Bearer\r\ncontent-type: application/json\r\nconnection: close";
    write!(
        stream,
        "HTTP/1.1 {status} X\r\n{headers}\r\ncontent-length: {}\r\n\r\n{reply}",
        reply.len()
    )
}

fn answer(origin: &str, path: &str, body: &str, count: usize) -> Option<Value> {
    Some(match path {
        "/.well-known/oauth-protected-resource/mcp" => {
            json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] })
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "revocation_endpoint": format!("{origin}/revoke"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => {
            let mut client: Value = serde_json::from_str(body).unwrap();
            client["client_id"] = format!("client-{count}").into();
            client["vendor"] = json!({ "tier": [1, "둘"] });
            client
        }
        "/token" => json!({
            "access_token": format!("access-{count}"), "refresh_token": format!("refresh-{count}"),
            "token_type": "Bearer", "expires_in": 3600, "vendor": { "team": 7 },
        }),
        "/revoke" => json!({}),
        _ => return None,
    })
}
