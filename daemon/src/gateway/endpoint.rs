//! What takes the daemon's place for the program of a read-only run, so that a bearerd command or
//! client library inside it gets the stand-in token and never the real one.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{
    Done, Error, ErrorCode, Identity, Lines, PaceRequest, Request, Result, Token, encode_error,
    encode_reply,
};
use serde_json::{Map, Value};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::account::Account;
use super::accounts::Accounts;
use super::base_url::BaseUrl;
use super::context::Progress;
use crate::clock::{self, SECOND};
use crate::os::{self, Listener, Stream};

const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(20);

pub struct Endpoint {
    accounts: Rc<Accounts>,
    /// Those of the origins that the proxy does not open.
    base_urls: Vec<Rc<BaseUrl>>,
    daemon: AsyncClient,
}

impl Endpoint {
    /// Serves at `path` for as long as the event loop runs.
    pub fn open(accounts: Rc<Accounts>, base_urls: Vec<Rc<BaseUrl>>, path: &Path) -> Result<()> {
        let listener = Listener::bind(path).map_err(|error| os::unusable(path, &error))?;
        let daemon = AsyncClient::with(&accounts.context.paths, Launcher::default())?;
        let endpoint = Rc::new(Self { accounts, base_urls, daemon });
        tokio::task::spawn_local(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        drop(tokio::task::spawn_local(endpoint.clone().serve(stream)))
                    }
                    Err(_) => sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
                }
            }
        });
        Ok(())
    }

    async fn serve(self: Rc<Self>, mut stream: Stream) -> io::Result<()> {
        let mut lines = Lines::default();
        loop {
            while let Some(line) = lines.next_line() {
                let reply = match line.and_then(Request::decode) {
                    Ok(Request::Watch { account }) => return self.watch(stream, account).await,
                    Ok(request) => self.answer(request).await,
                    Err(error) => Err(error),
                };
                stream.write_all(&reply.unwrap_or_else(|error| encode_error(&error))).await?;
            }
            match stream.read(lines.space()).await? {
                0 if lines.finish() => {}
                0 => return Ok(()),
                count => lines.filled(count),
            }
        }
    }

    async fn answer(&self, request: Request) -> Result<Vec<u8>> {
        let name = match request {
            Request::Token { account, .. } => account,
            // The call will come through the gateway, which paces it and reports on it.
            Request::Pace(PaceRequest { account, .. }) | Request::Recheck { account } => {
                Some(account)
            }
            Request::Feedback(_) => return Ok(encode_reply(&Done {})),
            Request::Status | Request::Judge { .. } => {
                let mut reply: Map<String, Value> = self.daemon.call(&request).await?;
                reply.remove("ok");
                return Ok(encode_reply(&reply));
            }
            _ => return Err(refusal("it can only ask for a stand-in token and for the status")),
        };
        Ok(encode_reply(&self.token(name.as_deref()).await?))
    }

    /// The stand-in never changes, but its end does.
    async fn watch(&self, mut stream: Stream, name: Option<String>) -> io::Result<()> {
        loop {
            let (line, seconds) = match self.token(name.as_deref()).await {
                Ok(token) => (encode_reply(&token), token.expires_at - clock::now().wall / SECOND),
                Err(error) if error.keeps_watch_open() => {
                    (encode_error(&error), error.retry_after.unwrap_or(1).cast_signed())
                }
                Err(error) => return stream.write_all(&encode_error(&error)).await,
            };
            stream.write_all(&line).await?;
            let pause = clock::duration(seconds.max(1) * SECOND);
            if timeout(pause, stream.read(&mut [0])).await.is_ok() {
                return Ok(());
            }
        }
    }

    async fn token(&self, name: Option<&str>) -> Result<Token> {
        self.accounts.context.note(Progress::LoggedIn);
        let account = self.account(name)?;
        let token = account.token_for_program().await?;
        // A client calls a token's origin, which must lead to the gateway.
        let base_url = self.base_urls.iter().find(|it| it.site.serves(&account.identity));
        Ok(Token { origin: base_url.map_or(token.origin.clone(), |it| it.origin()), ..token })
    }

    fn account(&self, name: Option<&str>) -> Result<Rc<Account>> {
        let is_meant =
            |name: &str, it: &Identity| name == it.id || name.eq_ignore_ascii_case(&it.name);
        let found = self.accounts.matching(|it| name.is_none_or(|name| is_meant(name, it)));
        let first = found.first().ok_or_else(|| refusal("it has only that run's accounts"))?;
        if found.iter().any(|other| other.identity.id != first.identity.id) {
            let cause = "this run has more than one account that fits";
            return Err(Error::new(ErrorCode::AmbiguousAccount, cause).remedy("name one by its id"));
        }
        Ok(first.clone())
    }
}

fn refusal(limit: &str) -> Error {
    Error::setup(format!("this program is under `bearerd run --read-only`, so {limit}"))
        .remedy("do this outside that run")
}
