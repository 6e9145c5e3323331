//! What each request does to the sandbox's state.

use std::collections::HashMap;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Method, Request};
use serde_json::json;
use url::form_urlencoded;

use super::balance;
use super::paths::{ACCOUNT_PATH, ORDER_PATH, QUOTE_PATH, REVOKE_PATH, STATS_PATH, TOKEN_PATH};
use super::quote::quote;
use super::replies::{Refusal, Reply, ok};
use super::state::State;
use super::token::Token;
use super::trs::Tr;
use crate::clock::{Millis, SECOND};

impl State {
    pub(super) fn route(&mut self, request: &Request<Bytes>, now: Millis) -> Reply {
        match (request.method(), request.uri().path()) {
            (&Method::POST, TOKEN_PATH) => self.issue(&Fields::of(request), now),
            (&Method::POST, REVOKE_PATH) => self.revoke(&Fields::of(request), now),
            (&Method::POST, QUOTE_PATH | ORDER_PATH | ACCOUNT_PATH) => self.data_call(request, now),
            (&Method::GET, STATS_PATH) => Ok(ok(&json!(self.counts))),
            _ => Err(Refusal::NoSuchPath),
        }
    }

    pub(super) fn replace_token(&mut self, app_key: &str, now: Millis) -> Token {
        let token = Token::new(app_key, self.habits, now);
        self.tokens.insert(app_key.to_owned(), token.clone());
        token
    }

    pub(super) fn check_token(&self, text: &str, now: Millis) -> Result<(), Refusal> {
        match self.tokens.values().find(|token| token.text == text) {
            Some(token) if now < token.dies_at => Ok(()),
            Some(_) => Err(Refusal::TokenExpired),
            None if text.is_empty() || self.tokens.is_empty() => Err(Refusal::TokenNotFound),
            None => Err(Refusal::TokenInvalid),
        }
    }

    /// The app key, if its secret came with it.
    fn check_keys<'a>(&self, fields: &'a Fields) -> Result<&'a str, Refusal> {
        let app_key = fields.get("appkey");
        let secret = self.secrets.get(app_key).ok_or(Refusal::UnknownKey)?;
        if secret == fields.get("appsecretkey") { Ok(app_key) } else { Err(Refusal::WrongSecret) }
    }

    fn issue(&mut self, fields: &Fields, now: Millis) -> Reply {
        self.counts.attempts += 1;
        if (fields.get("grant_type"), fields.get("scope")) != ("client_credentials", "oob") {
            let remedy = "send a form with grant_type=client_credentials and scope=oob";
            return Err(Refusal::Malformed(remedy));
        }
        let token = self.replace_token(self.check_keys(fields)?, now);
        self.counts.issuances += 1;
        let seconds = (token.claims_until - now) / SECOND;
        let mut body = json!({"access_token": token.text, "scope": "oob", "token_type": "Bearer"});
        if self.habits.lifetime_as_text {
            body["expire_in"] = seconds.to_string().into();
        } else {
            body["expires_in"] = seconds.into();
        }
        Ok(ok(&body))
    }

    fn revoke(&mut self, fields: &Fields, now: Millis) -> Reply {
        if fields.get("token_type_hint") != "access_token" {
            return Err(Refusal::Malformed("send a form with token_type_hint=access_token"));
        }
        let (app_key, text) = (self.check_keys(fields)?, fields.get("token"));
        self.check_token(text, now)?;
        if self.tokens.get(app_key).is_none_or(|token| token.text != text) {
            return Err(Refusal::TokenInvalid);
        }
        self.tokens.remove(app_key);
        self.counts.revocations += 1;
        Ok(ok(&json!({"code": 200, "message": "접근토큰 폐기에 성공하였습니다."})))
    }

    fn data_call(&mut self, request: &Request<Bytes>, now: Millis) -> Reply {
        self.counts.data_calls += 1;
        let token = header(request, "authorization").strip_prefix("Bearer ").unwrap_or_default();
        self.check_token(token, now).inspect_err(|_| self.counts.refusals += 1)?;
        let tr =
            Tr::at(request.uri().path(), header(request, "tr_cd")).ok_or(Refusal::Malformed(
                "send the header tr_cd: t1102 or t1305 to /stock/market-data, CSPAT00601 to \
                 /stock/order, or t0424, CSPAQ12200 or FOCCQ33600 to /stock/accno",
            ))?;
        let mut owners = self.tokens.iter().filter(|(_, own)| own.text == token);
        if self.habits.limits && !owners.all(|(app_key, _)| self.meter.admits(app_key, tr, now)) {
            self.counts.too_fast += 1;
            return Err(Refusal::TooFast);
        }
        let mut response = ok(&match tr {
            Tr::Quote => quote(request.body())?,
            Tr::History => {
                json!({
                    "rsp_cd": "00000",
                    "t1305OutBlock1": [{"date": "20260701", "close": 71_000}],
                })
            }
            Tr::Balance => balance::holdings(),
            Tr::Deposit => balance::deposit(),
            Tr::Returns => balance::returns(),
            Tr::Order => {
                self.counts.orders += 1;
                json!({"rsp_cd": "00000", "CSPAT00601OutBlock2": {"OrdNo": self.counts.orders}})
            }
        });
        response.headers_mut().insert("tr_cd", request.headers()["tr_cd"].clone());
        for (name, value) in [("tr_cont", "N"), ("tr_cont_key", "")] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }
}

fn header<'a>(request: &'a Request<Bytes>, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A request's fields. Some clients put them in the query, and LS takes those too.
struct Fields(HashMap<String, String>);

impl Fields {
    fn of(request: &Request<Bytes>) -> Self {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let is_form =
            header(request, "content-type").starts_with("application/x-www-form-urlencoded");
        let form: &[u8] = if is_form { request.body() } else { b"" };
        Self(
            [query, form]
                .into_iter()
                .flat_map(|text| form_urlencoded::parse(text).into_owned())
                .collect(),
        )
    }

    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}
