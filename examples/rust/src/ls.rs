//! Calls to LS's REST API on the shared token and call budget. No error holds a credential.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use bearerd_client::{AsyncClient, Token};
use reqwest::redirect::Policy;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Ls {
    bearerd: AsyncClient,
    http: reqwest::Client,
}

impl Ls {
    pub fn new() -> Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(env!("CARGO_PKG_NAME"))
            .redirect(Policy::none())
            .timeout(TIMEOUT);
        Ok(Self { bearerd: AsyncClient::new()?, http: http.build()? })
    }

    /// Runs the transaction `tr`, and gives its output block.
    pub async fn call(&self, path: &str, tr: &str, input: &Value) -> Result<Value> {
        #[expect(clippy::disallowed_methods, reason = "that rule is for the daemon's own clock")]
        let (asked_at, headers) = (SystemTime::now(), [("tr_cd", tr)]);
        let attempt = || async {
            let token =
                self.bearerd.pace_request_since(asked_at, "ls", "POST", path, &headers).await?;
            let (status, body) = self.send(&token, path, tr, input).await?;
            let is_refused = self.bearerd.is_refusal(&token, status, &body).await?;
            if is_refused {
                self.bearerd.report(&token).await?;
            }
            anyhow::Ok((status, body, is_refused))
        };
        // Only a refused call is known not to have run. Nothing else is safe to send again.
        let (status, body, _) = match attempt().await? {
            (.., true) => attempt().await?,
            answered => answered,
        };
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let (200, Some(block)) = (status, reply.get(format!("{tr}OutBlock"))) {
            return Ok(block.clone());
        }
        // The rest of the body may repeat the request, and so the token.
        let code = reply["rsp_cd"].as_str().filter(|code| code.len() <= 8).unwrap_or("no code");
        bail!("LS answered HTTP {status} ({code}); check the input, or see `bearerd status`")
    }

    async fn send(
        &self,
        token: &Token,
        path: &str,
        tr: &str,
        input: &Value,
    ) -> Result<(u16, Vec<u8>)> {
        let request = self.http.post(format!("{}{path}", token.origin)).json(input);
        let request = request.bearer_auth(&token.access_token).header("tr_cd", tr);
        let response = request.header("tr_cont", "N").send().await.context("LS did not answer")?;
        Ok((response.status().as_u16(), response.bytes().await?.into()))
    }
}
