//! `config.toml`, and the logins to MCP servers. A URL's path can hold a key, so only
//! origins are shown.

use bearerd_proto::{AccountState, AccountStatus, Error, is_server_url};

use super::{Finding, Scene};
use crate::config::{Config, ServerAddress, ServerSettings};
use crate::issuer;

pub fn check_config(scene: &Scene) -> Vec<Finding> {
    let config = match Config::load(&scene.paths).and_then(issuer::check_config) {
        Ok(config) => config,
        Err(error) => {
            let fallback = (error.message.as_str(), "correct that line");
            let (fact, fix) = error.message.split_once("; ").unwrap_or(fallback);
            return vec![Finding::wrong(fact, fix)];
        }
    };
    let path = scene.paths.config();
    let state = if path.exists() { "is in order" } else { "does not exist, and is optional" };
    let flaws: Vec<_> = config.servers().filter_map(|entry| flaw(scene, entry)).collect();
    match flaws.is_empty() {
        true => vec![Finding::fine(format!("{} {state}", path.display()))],
        false => flaws,
    }
}

/// What an entry names, and the machine lacks.
fn flaw(scene: &Scene, (address, settings): (&ServerAddress, &ServerSettings)) -> Option<Finding> {
    let unset = settings.client_secret().and(settings.private_key()).and(settings.headers()).err();
    // A daemon that runs has an environment of its own.
    let unset = unset.filter(|_| scene.daemon.is_none()).as_ref().map(Finding::failed);
    let missing =
        settings.route(&address.url, &address.url).ca_file.filter(|file| !file.is_file()).map(
            |file| {
                Finding::wrong(format!("there is no file {}", file.display()), "correct `ca_file`")
            },
        );
    Some(unset.or(missing)?.about(&address.url.origin().ascii_serialization()))
}

pub fn check(scene: &Scene) -> Vec<Finding> {
    let accounts = scene.status().into_iter().flat_map(|status| &status.accounts);
    accounts.filter(|account| is_server_url(&account.id)).map(login).collect()
}

fn login(login: &AccountStatus) -> Finding {
    let (url, label) = login.id.split_once('#').unwrap_or((&login.id, ""));
    let label = if label.is_empty() { String::new() } else { format!(" --as {label}") };
    let finding = match (&login.last_error, login.state) {
        (Some(error), _) => {
            Finding::failed(&Error::new(error.code, error.message.replace(url, "URL")))
        }
        (None, AccountState::LoggedOut) => {
            Finding::wrong("is logged out", format!("run `bearerd login URL{label}`"))
        }
        (None, AccountState::LoggingIn) => Finding::fine("waits for your consent"),
        (None, AccountState::Ready) => Finding::fine("is logged in"),
        (None, _) => Finding::fine("is on record, and gets a token when asked"),
    };
    finding.about(&format!("{}{label}", login.origin))
}
