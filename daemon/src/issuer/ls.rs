//! LS증권. One origin serves real and virtual accounts, and the key alone decides which this is.

use bearerd_proto::{Error, ErrorCode, Expiry, Result, Rules};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::{Credentials, Issuer, Market, Variables};
use crate::http::Reply;

/// 07:00 KST.
const CUTOFF_AFTER_UTC_MIDNIGHT_MS: u32 = 22 * 3_600_000;
const BAD_KEY: &str = "IGW00103";
const BAD_SECRET: &str = "IGW00105";
const TOO_FAST: &str = "IGW00201";
const DEAD_TOKEN: [&str; 3] = ["IGW00121", "IGW00122", "IGW00123"];

pub struct Ls;

impl Issuer for Ls {
    fn name(&self) -> &str {
        "ls"
    }

    fn variables(&self) -> Variables {
        Variables {
            key: "LS_APPKEY".into(),
            secret: "LS_APPSECRETKEY".into(),
            market: "LS_MARKET".into(),
            origin: "LS_BASEURL".into(),
        }
    }

    fn origin(&self, _: Market) -> &str {
        "https://openapi.ls-sec.co.kr:8080"
    }

    fn rules(&self) -> Rules {
        Rules {
            daily_cutoff_ms: Some(CUTOFF_AFTER_UTC_MIDNIGHT_MS),
            reissue_kills: true,
            min_interval_ms: 0,
        }
    }

    fn token_request(&self, http: &Client, credentials: &Credentials) -> RequestBuilder {
        http.post(credentials.url("/oauth2/token")).form(&[
            ("grant_type", "client_credentials"),
            ("appkey", credentials.key.expose()),
            ("appsecretkey", credentials.secret.expose()),
            ("scope", "oob"),
        ])
    }

    fn read_token<'a>(&self, reply: &'a Reply, variables: &Variables) -> Result<(&'a str, Expiry)> {
        // The examples say `expires_in`, and the field table `expire_in`.
        let seconds = reply.number("expires_in").or_else(|| reply.number("expire_in"));
        match (reply.text("access_token"), seconds) {
            (Some(token), Some(seconds)) if reply.status.is_success() => {
                Ok((token, Expiry::In(seconds)))
            }
            _ => Err(failure(reply, variables)),
        }
    }

    fn revocation(&self, http: &Client, credentials: &Credentials, token: &str) -> RequestBuilder {
        http.post(credentials.url("/oauth2/revoke")).form(&[
            ("appkey", credentials.key.expose()),
            ("appsecretkey", credentials.secret.expose()),
            ("token", token),
            ("token_type_hint", "access_token"),
        ])
    }

    /// Usually with HTTP 500, but also 401, 403 and 200. A plain 500 may be an order that went through.
    fn is_refusal(&self, _: u16, json: &Value) -> bool {
        code(json).is_some_and(|code| DEAD_TOKEN.contains(&code))
    }

    fn read_revocation(&self, reply: &Reply, variables: &Variables) -> Result<()> {
        if self.is_refusal(reply.status.as_u16(), &reply.json) || reply.number("code") == Some(200)
        {
            Ok(())
        } else {
            Err(failure(reply, variables))
        }
    }
}

/// The gateway's own code, if the field holds one and nothing else.
fn code(json: &Value) -> Option<&str> {
    let code = json["error_code"].as_str().or_else(|| json["rsp_cd"].as_str())?;
    let digits = code.strip_prefix("IGW")?;
    (digits.len() == 5 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(code)
}

/// The status says little: passing faults can be 403 as well, and refusals 500 or 200.
fn failure(reply: &Reply, variables: &Variables) -> Error {
    let refused = |what: &str, variable: &str| {
        Error::new(
            ErrorCode::BadCredentials,
            format!("the issuer refused the {what}; check {variable}"),
        )
    };
    let mut error = match code(&reply.json) {
        Some(BAD_KEY) => refused("app key", &variables.key),
        Some(BAD_SECRET) => refused("secret", &variables.secret),
        _ => reply.unusable(),
    };
    if let Some(code) = code(&reply.json) {
        error.code = if code == TOO_FAST { ErrorCode::RateLimited } else { error.code };
        error.message = format!("{code}: {}", error.message);
        error.issuer_code = Some(code.into());
    }
    error
}
