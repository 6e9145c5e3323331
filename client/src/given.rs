//! What differs at the endpoint that `BEARERD_SOCKET` names, where nothing can be started.

use std::env;
use std::path::Path;
use std::time::Duration;

use bearerd_proto::{
    Error, ErrorCode, Result, SOCKET_VARIABLE, Token, account_id, is_account_id, printable, tidy,
};

use crate::connection::RUN_AS_OWNER;

/// How long a request outlasts an endpoint that is down, as one is while its daemon is replaced.
pub(crate) const OUTAGE_PATIENCE: Duration = Duration::from_secs(1);

const STAND_INS: &str = "BEARERD_STAND_INS";
const KEY: &[&str] = &["APPKEY", "APP_KEY", "CLIENT_ID"];
const MARKET: &[&str] = &["MARKET"];
const BASE_URL: &[&str] = &["BASEURL", "BASE_URL"];
const REAL_WORDS: &[&str] = &["real", "prod", "production", "live"];
const VIRTUAL_WORDS: &[&str] = &["virtual", "paper", "mock", "sandbox", "test"];

/// `error`, with a remedy that works from this side of `endpoint`.
pub(crate) fn explain(endpoint: &Path, error: Error) -> Error {
    let place = format!("{}, which {SOCKET_VARIABLE} names", endpoint.display());
    let later = |code| {
        Error::new(code, format!("no daemon answers at {place}"))
            .remedy("try later, or check the daemon and whatever forwards its socket")
            .retry_after(1)
    };
    let error = match error.code {
        ErrorCode::NoDaemon | ErrorCode::Busy => later(ErrorCode::Busy),
        ErrorCode::NoAnswer => later(ErrorCode::NoAnswer),
        ErrorCode::WrongUser => {
            Error::new(error.code, format!("{place}, is another user's")).remedy(RUN_AS_OWNER)
        }
        _ if error.start_may_help() && error.remedy.is_some() => {
            let remedy = error.remedy.clone().unwrap_or_default();
            return error.remedy(format!("{remedy} (on the daemon's side of {SOCKET_VARIABLE})"));
        }
        _ => return error,
    };
    error.variable(SOCKET_VARIABLE)
}

/// What to ask the daemon for when the caller says `account`: a stand-in key means its own account.
pub(crate) fn resolve(account: &str) -> String {
    if is_account_id(account) {
        return tidy(account).into();
    }
    let name = tidy(account).to_lowercase();
    let keys = settings(&name, KEY);
    let behind = stand_ins().into_iter().find(|(key, _)| keys.iter().any(|(_, it)| it == key));
    behind.map_or(name, |(_, id)| id)
}

/// Fails unless `token` fits the key, market and base URL that are set for the name `account`. The
/// daemon's account of that name may be a real one where the caller means paper.
pub(crate) fn check(account: &str, token: &Token) -> Result<()> {
    if is_account_id(account) {
        return Ok(());
    }
    let (name, Token { id, origin, .. }) = (tidy(account).to_lowercase(), token);
    let issuer = id.split('@').next().unwrap_or_default();
    let wrapped: Vec<_> = stand_ins().into_iter().filter(|(_, behind)| behind == id).collect();
    let words = if token.market.as_deref() == Some("virtual") { VIRTUAL_WORDS } else { REAL_WORDS };
    let mut urls = settings(&name, BASE_URL);
    if urls.is_empty() {
        urls = settings(issuer, BASE_URL);
    }
    let keys = settings(&name, KEY).into_iter().filter(|(_, key)| {
        account_id(issuer, origin, key) != *id && wrapped.iter().all(|(it, _)| it != key)
    });
    let markets = settings(&name, MARKET).into_iter();
    let markets = markets.filter(|(_, word)| !words.contains(&&*word.to_lowercase()));
    // `run` points the variable at its gateway.
    let urls = urls.into_iter().filter(|(_, url)| {
        wrapped.is_empty() && !format!("{}/", url.to_lowercase()).starts_with(&format!("{origin}/"))
    });
    let Some((variable, _)) = keys.chain(markets).chain(urls).next() else { return Ok(()) };
    let variable = printable(&variable);
    Err(Error::setup(format!(
        "{variable} is not known to fit {id}, the daemon's account of that name"
    ))
    .remedy(format!("correct or unset {variable}, or ask by id"))
    .variable(variable))
}

/// The variables of the account `name` that have one of `roles`, as `ACME_MARKET_B` is of `acme:b`.
fn settings(name: &str, roles: &[&str]) -> Vec<(String, String)> {
    let name = name.to_uppercase();
    let (issuer, suffix) = name.split_at(name.find(':').unwrap_or(name.len()));
    let (prefix, suffix) = (issuer.replace('-', "_"), suffix.replacen(':', "_", 1));
    let setting = |(variable, value): (std::ffi::OsString, std::ffi::OsString)| {
        let (variable, value) = (variable.into_string().ok()?, value.to_string_lossy());
        let spelled = variable.to_uppercase();
        // The variables' first word may be longer than the issuer's name.
        let (_, role) = spelled.strip_prefix(&prefix)?.strip_suffix(&suffix)?.split_once('_')?;
        (roles.contains(&role) && !tidy(&value).is_empty()).then(|| (variable, tidy(&value).into()))
    };
    env::vars_os().filter_map(setting).collect()
}

/// Each stand-in key of an enclosing `bearerd run`, with the id of its account.
fn stand_ins() -> Vec<(String, String)> {
    let text = env::var(STAND_INS).unwrap_or_default();
    let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, id)| (key.into(), id.into())).collect()
}
