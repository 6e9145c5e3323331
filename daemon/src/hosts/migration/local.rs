//! A local server, with a broker's keys or with tokens in its variables.

use std::rc::Rc;

use bearerd_proto::{Error, Result, tidy};

use super::found::{self, Found, program_name};
use super::need::Need;
use super::secrets::has_word;
use crate::config::Config;
use crate::issuer::{Environment, EnvironmentAccount};

/// A token's variable, its service, and the variable or flag that names another server of that service.
const WELL_KNOWN: [(&str, &str, &[&str]); 13] = [
    ("AIRTABLE_API_KEY", "https://api.airtable.com", &[]),
    ("BRAVE_API_KEY", "https://api.search.brave.com", &[]),
    ("EXA_API_KEY", "https://api.exa.ai", &[]),
    ("FIGMA_API_KEY", "https://api.figma.com", &[]),
    ("FIRECRAWL_API_KEY", "https://api.firecrawl.dev", &[]),
    ("GITHUB_PERSONAL_ACCESS_TOKEN", "https://api.github.com", &["GITHUB_HOST", "--gh-host"]),
    ("GITHUB_TOKEN", "https://api.github.com", &["GITHUB_HOST", "--gh-host"]),
    ("GITLAB_PERSONAL_ACCESS_TOKEN", "https://gitlab.com", &["GITLAB_HOST"]),
    ("NOTION_TOKEN", "https://api.notion.com", &[]),
    ("SENTRY_ACCESS_TOKEN", "https://sentry.io", &["SENTRY_HOST", "--host"]),
    ("SLACK_BOT_TOKEN", "https://slack.com", &[]),
    ("SUPABASE_ACCESS_TOKEN", "https://api.supabase.com", &[]),
    ("TAVILY_API_KEY", "https://api.tavily.com", &[]),
];
/// The longer before the shorter that it ends in.
const TOKEN_ENDINGS: [&str; 7] = [
    "_PERSONAL_ACCESS_TOKEN",
    "_ACCESS_TOKEN",
    "_AUTH_TOKEN",
    "_API_TOKEN",
    "_TOKEN",
    "_API_KEY",
    "_PAT",
];
const URL_ENDINGS: [&str; 3] = ["_API_URL", "_BASE_URL", "_URL"];
/// A variable or a flag with one of these in its name may name a server.
const HOST_WORDS: [&str; 11] = [
    "host",
    "hostname",
    "url",
    "baseurl",
    "uri",
    "endpoint",
    "domain",
    "instance",
    "server",
    "base",
    "enterprise",
];

/// Whether the entry has a broker's keys. It fails if `run` could not wrap them.
pub fn has_account(found: &Found, config: &Rc<Config>) -> Result<bool> {
    config.check_issuers()?;
    let accounts = accounts(found, config)?;
    if let Some(half) = accounts.iter().find(|account| account.key_pair.is_none()) {
        let names = &half.variables;
        return Err(Error::setup(format!("{} is set, but {} is not", names.key, names.secret)));
    }
    if !accounts.is_empty() {
        check_within_reach(&found.command)?;
    }
    Ok(!accounts.is_empty())
}

/// Whether the entry's variables have anything of an account, even one that `run` would refuse.
pub fn has_keys(found: &Found, config: &Rc<Config>) -> bool {
    !accounts(found, config).is_ok_and(|accounts| accounts.is_empty())
}

fn accounts(found: &Found, config: &Rc<Config>) -> Result<Vec<EnvironmentAccount>> {
    // In the place of what the host supplies: a word that passes for a key and for a market.
    let known =
        |value: &String| if found.is_supplied(value) { "real".into() } else { value.clone() };
    let variables = found.env.iter().map(|(name, value)| (name.clone(), known(value))).collect();
    Ok(Environment::of_variables(variables, config.clone()).unless_mistaken(|_| true)?.accounts)
}

/// Fails if the calls of `command` could not come through the gateway of `run`.
pub fn check_within_reach(command: &[String]) -> Result<()> {
    let is_apart = |word: &str| ["docker", "podman", "wsl", "ssh"].contains(&&*program_name(word));
    let takes_script =
        |flag: &str| ["-c", "-lc", "/c", "-command"].contains(&&*flag.to_lowercase());
    let scripts = command.windows(2).filter(|pair| takes_script(&pair[0]));
    let in_scripts = scripts.flat_map(|pair| pair[1].split([' ', '\t', '\n', ';', '&', '|']));
    if command.iter().map(String::as_str).chain(in_scripts).any(is_apart) {
        return Err(Error::setup(
            "it runs in a container or elsewhere, out of the gateway's reach",
        ));
    }
    Ok(())
}

/// Each variable that holds a token, with what it needs.
pub fn tokens(found: &Found) -> Result<Vec<(String, Need)>> {
    let is_literal = |value: &str| !found::is_switch(value) && !found.is_supplied(value);
    // As in `docker run -e NAME=VALUE`, where the variable of `run` would be ignored.
    for (name, value) in found.command.iter().filter_map(|word| word.split_once('=')) {
        if stem(name).is_some() && is_literal(value) {
            return Err(Error::setup(format!("its arguments set {name}"))
                .remedy("set that in its `env` instead"));
        }
    }
    let mut tokens = Vec::new();
    for (name, value) in found.env.iter().filter(|(_, value)| is_literal(value)) {
        let Some(stem) = stem(name) else { continue };
        let mut need = Need::new(found, &service(found, name, stem)?)?;
        need.token = Some(found::token(value, name)?);
        let mut others = found.command.iter().chain(found.env.values());
        if others.any(|text| found.host.expands(text) && text.contains(name)) {
            return Err(Error::setup(format!("the host puts {name} into another part of it")));
        }
        tokens.push((name.clone(), need));
    }
    Ok(tokens)
}

/// `ACME` of `ACME_TOKEN`. `None` if the name is not a token's.
fn stem(name: &str) -> Option<&str> {
    let bare = TOKEN_ENDINGS.iter().any(|ending| &ending[1..] == name).then_some("");
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    bare.or_else(|| TOKEN_ENDINGS.iter().find_map(|it| name.strip_suffix(it))).filter(|_| is_name)
}

fn service(found: &Found, name: &str, stem: &str) -> Result<String> {
    let known = WELL_KNOWN.iter().find(|(variable, ..)| *variable == name);
    let beside = URL_ENDINGS.map(|it| format!("{stem}{it}").trim_start_matches('_').to_owned());
    let unknown = |cause: String| {
        Error::setup(cause).remedy(format!(
            "name it in {}=URL in its `env`, or run `bearerd login URL --with-token` and put `bearerd \
             run --no-proxy --token-var {name}=URL --` before its command",
            beside[1]
        ))
    };
    let is_certain = |place: &str| {
        beside.iter().any(|it| it == place) || known.is_some_and(|known| known.2.contains(&place))
    };
    let given =
        found.named_values().filter(|(place, url)| is_certain(place) && !tidy(url).is_empty());
    let given = given.map(|(place, value)| Ok((place, url_in(found, place, tidy(value))?)));
    let mut given = given.collect::<Result<Vec<_>>>()?.into_iter();
    if let Some((first, url)) = given.next() {
        let host = |url: &str| url.split('/').nth(2).map(str::to_lowercase);
        return match given.find(|(_, other)| host(other) != host(&url)) {
            Some((second, _)) => {
                Err(Error::setup(format!("{first} and {second} name different hosts for {name}"))
                    .remedy("make them agree"))
            }
            None => Ok(url),
        };
    }
    let Some((_, public, _)) = known else {
        return Err(unknown(format!("nothing tells which service {name} is for")));
    };
    let may_name_host = |(place, value): &(&str, &str)| {
        let is_url = value.contains("://") && !value.starts_with("git+");
        let is_unset = value.is_empty() && found.env.contains_key(*place);
        (is_url || has_word(place, &HOST_WORDS) || *place == "--env-file")
            && !is_unset
            && !has_word(place, &["proxy"])
    };
    match found.named_values().find(may_name_host) {
        Some((place, _)) => Err(unknown(format!("{place} may name another host for {name}"))),
        None => Ok((*public).into()),
    }
}

/// A bare host counts only if no other kind of value is written like it.
fn url_in(found: &Found, place: &str, value: &str) -> Result<String> {
    if value.contains("://") || found.is_supplied(value) {
        return Ok(value.into());
    }
    let authority = value.split('/').next().unwrap_or_default();
    let (host, port) = authority.rsplit_once(':').unwrap_or((authority, ""));
    let is_name = host.trim_matches('.').contains('.') || port.parse::<u16>().is_ok();
    if (is_name || host == "localhost") && host.parse::<f32>().is_err() {
        return Ok(format!("https://{value}"));
    }
    Err(Error::setup(format!("{place} does not hold a URL")).remedy("write it as https://HOST"))
}
