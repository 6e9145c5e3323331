//! A bare connection to the daemon, with none of the client's retries.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::Path;

use bearerd_client::transport::{self, Stream};
use bearerd_proto::{Request, Result, Status, Token, decode_reply};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::PATIENCE;

/// One connection.
pub struct Wire(BufReader<Stream>);

impl Wire {
    /// Connects to the socket or pipe.
    pub fn connect(endpoint: &Path) -> io::Result<Self> {
        let mut wire = Self(BufReader::new(transport::connect(endpoint)?));
        wire.stream().set_read_timeout(Some(PATIENCE))?;
        Ok(wire)
    }

    /// The connection itself, for writes that may fail.
    pub fn stream(&mut self) -> &mut Stream {
        self.0.get_mut()
    }

    /// Writes exactly `bytes`.
    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream().write_all(bytes.as_ref()).unwrap();
    }

    /// The next line, or `None` once the daemon has closed the connection.
    #[track_caller]
    pub fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line) {
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            read => (read.expect("the daemon answers") > 0).then_some(line),
        }
    }

    /// The next reply.
    #[track_caller]
    pub fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode_reply(self.line().expect("the connection is open").as_bytes())
    }

    /// Sends `line` and a newline, and gives the reply as plain JSON.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> Value {
        self.send(format!("{line}\n"));
        serde_json::from_str(&self.line().expect("the connection is open")).unwrap()
    }

    /// Asks for a token, and leaves the [`reply`](Self::reply) for later.
    #[track_caller]
    pub fn request_token(&mut self, account: &str, refused: Option<&str>) {
        let (account, refused) = (Some(account.to_owned()), refused.map(str::to_owned));
        self.send(Request::Token { account, refused }.encode());
    }

    /// The token of `account`.
    #[track_caller]
    pub fn token(&mut self, account: &str) -> Result<Token> {
        self.request_token(account, None);
        self.reply()
    }

    /// Reports `token` as refused, and gives the one to use instead.
    #[track_caller]
    pub fn refused(&mut self, token: &Token) -> Result<Token> {
        self.request_token(&token.id, Some(&token.access_token));
        self.reply()
    }

    /// The daemon's status.
    #[track_caller]
    pub fn status(&mut self) -> Status {
        self.send(Request::Status.encode());
        self.reply().unwrap()
    }
}
