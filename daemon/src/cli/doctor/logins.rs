//! `config.toml`, and the logins to MCP servers. A URL's path can hold a key, so only
//! origins are shown.

use bearerd_client::{CredentialStore, FileStore};
use bearerd_proto::{AccountState, Result, is_server_url};

use super::finding::Finding;
use super::observed::Observed;
use super::state;
use crate::config::{ServerAddress, ServerSettings, StoreChoice};
use crate::oauth::Document;

const IN_KEYCHAIN: &str = "its store is a command, which may prompt and so was not run";
const ASK_FOR_A_TOKEN: &str = "run `bearerd token URL`";

pub fn check_config(observed: &Observed) -> Vec<Finding> {
    let config = &observed.environment.config;
    let path = observed.paths.config();
    let state = if path.exists() { "is in order" } else { "does not exist, and is optional" };
    let mut flaws: Vec<_> = config.mistakes().iter().map(Finding::failed).collect();
    flaws.extend(config.servers().filter_map(|entry| flaw(observed, entry)));
    match flaws.is_empty() {
        true => vec![Finding::fine(format!("{} {state}", path.display()))],
        false => flaws,
    }
}

/// What an entry names, and the machine lacks.
fn flaw(
    observed: &Observed,
    (address, settings): (&ServerAddress, &ServerSettings),
) -> Option<Finding> {
    let unset = settings.client_secret().and(settings.private_key()).and(settings.headers()).err();
    // A daemon that runs has an environment of its own.
    let unset = unset.filter(|_| observed.daemon.is_none()).as_ref().map(Finding::failed);
    let missing =
        settings.route(&address.url, &address.url).ca_file.filter(|file| !file.is_file()).map(
            |file| {
                Finding::wrong(format!("there is no file {}", file.display()), "correct `ca_file`")
            },
        );
    Some(unset.or(missing)?.about(&address.url.origin().ascii_serialization()))
}

pub fn check(observed: &Observed) -> Vec<Finding> {
    let config = &observed.environment.config;
    let Some(status) = observed.status() else {
        let stored = observed.stored.logins.iter().filter_map(|(account, document)| {
            let address = ServerAddress::parse(account, None).ok()?;
            let settings = config.server(&address);
            Some(login(&address, settings.and_then(|it| without_daemon(&address, &it, document))))
        });
        return stored.collect();
    };
    let logins = status.accounts.iter().filter(|account| is_server_url(&account.id));
    let running = logins.filter_map(|account| {
        let address = ServerAddress::parse(&account.id, None).ok()?;
        let unopened = account.state == AccountState::Idle
            && account.last_error.is_none()
            && config.server(&address).is_ok_and(|it| it.store.may_prompt());
        let standing = match unopened {
            true => Ok(Finding::unchecked(IN_KEYCHAIN, ASK_FOR_A_TOKEN)),
            false => state::judge(account),
        };
        Some(login(&address, standing))
    });
    running.collect()
}

/// What the stored document tells, where it can be read with no prompt.
fn without_daemon(
    address: &ServerAddress,
    settings: &ServerSettings,
    in_database: &Option<String>,
) -> Result<Finding> {
    let text = match &settings.store {
        StoreChoice::Database => in_database.clone(),
        StoreChoice::Memory => None,
        StoreChoice::File(path) => FileStore::new(path)?.load()?,
        StoreChoice::Commands(_) => return Ok(Finding::unchecked(IN_KEYCHAIN, ASK_FOR_A_TOKEN)),
    };
    let document = text.map(|text| Document::parse(&text, address)).transpose()?;
    match document.as_ref().and_then(Document::pasted) {
        Some(pasted) if pasted.is_refused => return Err(address.pasted_token_refused()),
        Some(_) => return Ok(Finding::fine(state::HAS_PASTED_TOKEN)),
        None => {}
    }
    let tokens =
        document.as_ref().and_then(|stored| stored.tokens_of(settings.client_id.as_deref()));
    if !settings.machine && tokens.is_none_or(|tokens| tokens.stamp().refused) {
        return Err(address.login_required("the login has ended"));
    }
    Ok(state::needs_daemon())
}

fn login(address: &ServerAddress, standing: Result<Finding>) -> Finding {
    let label = address.label().map(|label| format!(" --as {label}")).unwrap_or_default();
    let finding = standing.unwrap_or_else(|error| Finding::failed(&error));
    finding.about(&format!("{}{label}", address.url.origin().ascii_serialization()))
}
