//! A broker whose replies are written byte for byte, and which knows the connection of each call.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::server::Server;
use crate::support::{Broker, FakeBroker, FakeLs, Home};

/// LS and KIS both take this.
const TOKEN_REPLY: &str = r#"{"access_token":"the-token-of-the-raw-broker","expires_in":86400}"#;

#[derive(Default)]
struct Seen {
    /// The number of the connection that each data call came on.
    calls: Vec<usize>,
    open: usize,
    most_open: usize,
}

/// It ends with the process.
pub struct RawBroker {
    origin: String,
    seen: Arc<Mutex<Seen>>,
}

impl RawBroker {
    /// `answer` writes the reply to a data call, and is given the call's target.
    pub fn start(answer: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (seen, answer) = (Arc::<Mutex<Seen>>::default(), Arc::new(answer));
        let shared = seen.clone();
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                let (seen, answer) = (shared.clone(), answer.clone());
                std::thread::spawn(move || serve(stream, number, &seen, &*answer));
            }
        });
        Self { origin, seen }
    }

    /// One that answers every call with success and these header lines.
    pub fn with_headers(headers: &'static str) -> Self {
        Self::start(move |_, stream| reply(stream, headers, r#"{"rsp_cd":"00000"}"#))
    }

    /// A home with LS keys for this origin.
    pub fn home(&self) -> Home {
        let mut home = Home::with_keys(&FakeLs::start());
        home.set("LS_BASEURL", &self.origin);
        home
    }

    /// A wrapped server of this origin, as LS or as KIS, and its token's header.
    pub fn wrap(&self, as_kis: bool) -> (Home, Server, String) {
        let mut home = self.home();
        if as_kis {
            home = FakeBroker::on(&FakeLs::start(), Broker::KIS).home();
            home.set("KIS_BASE_URL", &self.origin);
        }
        let server = Server::start(&home, &[]);
        let header = format!("authorization: Bearer {}\r\n", home.token());
        (home, server, header)
    }

    /// The number of the connection of each data call so far.
    pub fn calls(&self) -> Vec<usize> {
        self.seen.lock().unwrap().calls.clone()
    }

    #[cfg(unix)]
    pub fn most_open(&self) -> usize {
        self.seen.lock().unwrap().most_open
    }
}

pub fn reply(stream: &mut TcpStream, headers: &str, body: &str) {
    let text = format!("HTTP/1.1 200 OK\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
    let _ = stream.write_all(text.as_bytes());
}

fn serve(
    stream: TcpStream,
    number: usize,
    seen: &Mutex<Seen>,
    answer: &dyn Fn(&str, &mut TcpStream),
) {
    {
        let mut seen = seen.lock().unwrap();
        seen.open += 1;
        seen.most_open = seen.most_open.max(seen.open);
    }
    let mut reader = BufReader::new(stream);
    while let Some(target) = read_request(&mut reader) {
        if target.starts_with("/oauth2/token") {
            reply(reader.get_mut(), "connection: close\r\n", TOKEN_REPLY);
            break;
        }
        seen.lock().unwrap().calls.push(number);
        answer(&target, reader.get_mut());
    }
    seen.lock().unwrap().open -= 1;
}

/// Reads a whole request, and gives its target.
fn read_request(reader: &mut BufReader<TcpStream>) -> Option<String> {
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    reader.read_exact(&mut vec![0; head.iter().find_map(length).unwrap_or(0)]).ok()?;
    head.first()?.split(' ').nth(1).map(Into::into)
}
