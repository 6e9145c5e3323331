//! A program of the demo. For each line on stdin it asks the sandbox for a quote, or places an
//! order if the line is [`ORDER`], and prints a [`Report`]. It reads no account's variable and
//! starts no daemon, so it cannot reach the user's own.

use std::path::PathBuf;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{Error, Paths, Request, Result, Token, key_hash};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};
use url::Url;

use super::hard_coded;
use crate::cli::output;
use crate::http;
use crate::sandbox::{Keys, ORDER_PATH, QUOTE_PATH, TOKEN_PATH};

/// The line that asks a program for an order.
pub const ORDER: &str = "order";

const QUOTE: Tr =
    Tr { path: QUOTE_PATH, code: "t1102", body: r#"{"t1102InBlock":{"shcode":"005930"}}"# };
const BUY: Tr = Tr {
    path: ORDER_PATH,
    code: "CSPAT00601",
    body: r#"{"CSPAT00601InBlock1":{"IsuNo":"A005930","OrdQty":1,"BnsTpCode":"2"}}"#,
};

/// One of LS's calls.
struct Tr {
    path: &'static str,
    code: &'static str,
    body: &'static str,
}

#[derive(clap::Subcommand)]
pub enum Caller {
    /// Issues its own token, and another after a refusal
    #[command(hide = true)]
    Alone { port: u16 },
    /// Asks the daemon in `home` before each call
    #[command(hide = true)]
    Sharing { port: u16, home: PathBuf },
    /// The same as `alone`, at LS's real address, for `run` to wrap
    #[command(hide = true)]
    HardCoded,
}

/// How one call went.
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// Tells tokens apart without showing them.
    pub token_hash: String,
    /// LS's code, if the call failed.
    pub refusal: Option<String>,
    /// The words that came with the code.
    pub message: String,
}

impl Caller {
    pub async fn run(self) -> Result<()> {
        let server = match self {
            Self::Alone { port } | Self::Sharing { port, .. } => Server::sandbox(port).await?,
            Self::HardCoded => {
                Server { http: hard_coded::client()?, origin: hard_coded::ORIGIN.into() }
            }
        };
        let mut own_token = None;
        // Blocking is harmless here: nothing runs between calls.
        for line in std::io::stdin().lines().map_while(Result::ok) {
            let tr = if line == ORDER { BUY } else { QUOTE };
            let report = match &self {
                Self::Alone { .. } | Self::HardCoded => {
                    call_alone(&server, tr, &mut own_token).await
                }
                Self::Sharing { home, .. } => {
                    call_sharing(&server, tr, Paths::in_folder(home)).await
                }
            };
            output::json(report)?;
        }
        Ok(())
    }
}

/// The token of the daemon's account `ls`. Unlike `token`, this request starts nothing.
pub fn token_request() -> Request {
    Request::Token { account: Some("ls".into()), refused: None }
}

async fn call_alone(server: &Server, tr: Tr, kept: &mut Option<String>) -> Result<Report> {
    let token = match kept.take() {
        Some(token) => token,
        None => issue(server).await?,
    };
    let report = call(server, tr, &token).await?;
    *kept = report.refusal.is_none().then_some(token);
    Ok(report)
}

async fn call_sharing(server: &Server, tr: Tr, paths: Paths) -> Result<Report> {
    let client = AsyncClient::with(&paths, Launcher::default())?;
    let token: Token = client.call(&token_request()).await?;
    call(server, tr, &token.access_token).await
}

async fn issue(server: &Server) -> Result<String> {
    let Keys { app_key, secret } = Keys::default();
    let form = [
        ("grant_type", "client_credentials"),
        ("appkey", &app_key),
        ("appsecretkey", &secret),
        ("scope", "oob"),
    ];
    let reply = http::send(server.post(TOKEN_PATH).form(&form)).await?;
    reply.text("access_token").map(str::to_owned).ok_or_else(|| reply.unusable())
}

async fn call(server: &Server, tr: Tr, token: &str) -> Result<Report> {
    let request = server.post(tr.path).bearer_auth(token).header("tr_cd", tr.code);
    let reply = http::send(request.header(CONTENT_TYPE, "application/json").body(tr.body)).await?;
    let code = reply.text("rsp_cd").ok_or_else(|| reply.unusable())?;
    let refusal = (code != "00000").then(|| code.to_owned());
    let message = reply.text("rsp_msg").unwrap_or_default().to_owned();
    Ok(Report { token_hash: key_hash(token), refusal, message })
}

/// What a program takes for LS.
struct Server {
    http: Client,
    origin: String,
}

impl Server {
    async fn sandbox(port: u16) -> Result<Self> {
        let origin = format!("http://127.0.0.1:{port}");
        let url = Url::parse(&origin)
            .map_err(|error| Error::setup(format!("the sandbox has no address: {error}")))?;
        Ok(Self { http: http::client(&url).await?, origin })
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.origin))
    }
}
