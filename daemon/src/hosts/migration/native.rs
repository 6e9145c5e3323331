//! An entry with a URL, to which the host connects by itself.

use bearerd_proto::{Error, Result};
use serde_json::Value;
use url::Url;

use super::found::{Found, pairs};
use super::need::{EntrySecret, Need, in_order_of_claim, supplied_token};
use crate::hosts::host::Host;

const URLS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const HEADERS: [&str; 2] = ["headers", "http_headers"];
const CLIENTS: [&str; 2] = ["oauth", "auth"];
pub const HELPERS: [&str; 2] = ["headersHelper", "http_headers_helper"];

/// Whether `key` is about the host's own connection, and so has no place beside a command.
pub fn is_connection_key(key: &str) -> bool {
    let others = ["type", "transport", "scopes", "oauth_resource"];
    [&URLS[..], &HEADERS, &CLIENTS, &HELPERS, &others].iter().any(|keys| keys.contains(&key))
}

pub fn read(found: &Found) -> Result<Option<Need>> {
    let field = |key: &str| found.fields.get(key);
    let Some(url) = URLS.into_iter().find_map(|key| field(key)?.as_str()) else { return Ok(None) };
    if field("bearer_token_env_var").is_some() {
        return Err(supplied_token());
    }
    let own_ways = ["env_http_headers", "authProviderType", "targetAudience", "bearer_token"];
    if let Some(key) = HELPERS.into_iter().chain(own_ways).find(|key| field(key).is_some()) {
        return Err(no_counterpart(key));
    }
    let mut need = Need::new(found, url)?;
    need.hints_at_oauth =
        CLIENTS.into_iter().filter_map(field).any(|it| *it != false && it["enabled"] != false);
    let headers = HEADERS.into_iter().find_map(field);
    for (name, value) in in_order_of_claim(pairs(headers)?) {
        need.add_header(found, &name, &value, None)?;
    }
    field("scopes").into_iter().for_each(|scopes| need.set_scopes(scopes));
    field("oauth_resource").into_iter().for_each(|uri| need.set("resource", uri.clone()));
    for client in CLIENTS.into_iter().filter_map(field).filter(|it| !it.is_boolean()) {
        for (key, value) in client.as_object().ok_or_else(|| no_counterpart("auth"))? {
            read_client_key(found, &mut need, key, value)?;
        }
    }
    Ok(Some(need))
}

/// The hosts spell these keys in three ways.
fn read_client_key(found: &Found, need: &mut Need, key: &str, value: &Value) -> Result<()> {
    let text = value.as_str().unwrap_or_default();
    match key.replace('_', "").to_lowercase().as_str() {
        "enabled" => {}
        "clientid" if found.host == Host::ClaudeCode => {
            return Err(Error::setup("Claude Code may keep this client's secret in its own store")
                .remedy("set the client in config.toml, and remove `oauth` from the entry"));
        }
        "clientid" => need.set("client_id", text),
        "clientsecret" => {
            need.secrets.push(EntrySecret { header: None, variable: None, value: text.into() })
        }
        "scope" | "scopes" => need.set_scopes(value),
        "authorizationurl" => need.set("authorization_endpoint", text),
        "tokenurl" => need.set("token_endpoint", text),
        "callbackport" => need.set("redirect_port", value.clone()),
        "redirecturi" => {
            let uri = Url::parse(text).ok().filter(|uri| uri.scheme() == "http");
            let uri = uri.ok_or_else(|| no_counterpart(key))?;
            need.set("redirect_host", uri.host_str().unwrap_or_default());
            need.set("redirect_port", uri.port().unwrap_or(80));
            need.set("redirect_path", uri.path());
        }
        _ => return Err(no_counterpart(key)),
    }
    Ok(())
}

fn no_counterpart(key: &str) -> Error {
    Error::setup(format!("its `{key}` has no counterpart"))
}
