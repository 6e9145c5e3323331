//! The rules for a server's or an issuer's settings that the types of the values do not enforce.

use std::path::Path;

use bearerd_client::FileStore;
use reqwest::header::HeaderName;
use url::Url;

use super::issuer::IssuerSettings;
use super::server::{Resource, ServerSettings, header};
use super::store::StoreChoice;
use crate::http::safe_url;

/// What the flow itself sends. A setting that replaced one would undo its protection.
const OWN_PARAMETERS: [&str; 8] = [
    "response_type",
    "client_id",
    "redirect_uri",
    "state",
    "code_challenge",
    "code_challenge_method",
    "scope",
    "resource",
];
const NOT_A_VARIABLE: &str =
    "this takes the name of an environment variable, in capitals and with no `$`, not its value";

/// An error has the keys that lead to the mistake, and the rule that it breaks.
type Checked<'a> = Result<(), (Vec<&'a str>, &'static str)>;

pub fn server(settings: &ServerSettings) -> Checked<'_> {
    client(settings)?;
    urls(settings)?;
    authorization(settings)?;
    tools(settings)?;
    headers(settings)?;
    network(settings)?;
    store(&settings.store)
}

pub fn issuer(settings: &IssuerSettings) -> Checked<'_> {
    let variables = [
        ("client_id_variable", &settings.client_id_variable),
        ("client_secret_variable", &settings.client_secret_variable),
    ];
    variables.into_iter().try_for_each(|(key, variable)| {
        require(variable.as_deref().is_none_or(is_variable), &[key], NOT_A_VARIABLE)
    })
}

fn require<'a>(holds: bool, keys: &[&'a str], what: &'static str) -> Checked<'a> {
    if holds { Ok(()) } else { Err((keys.into(), what)) }
}

/// Messages name a variable, so a secret that is put in its place must not pass for one.
fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

fn client(settings: &ServerSettings) -> Checked<'_> {
    let id = settings.client_id.as_deref();
    let is_plain = |id: &str| !id.is_empty() && id.trim() == id;
    require(
        id.is_none_or(is_plain),
        &["client_id"],
        "`client_id` is empty, or has a space at one end",
    )?;
    require(
        settings.client_name.as_deref().is_none_or(is_plain),
        &["client_name"],
        "`client_name` is empty, or has a space at one end",
    )?;
    let secrets = [
        ("client_secret_variable", &settings.client_secret_variable),
        ("private_key_variable", &settings.private_key_variable),
    ];
    for (key, variable) in secrets {
        let Some(variable) = variable else { continue };
        require(is_variable(variable), &[key], NOT_A_VARIABLE)?;
        require(id.is_some(), &[key], "a secret or a private key needs a `client_id`")?;
    }
    require(
        !settings.machine || secrets.iter().any(|(_, variable)| variable.is_some()),
        &["machine"],
        "`machine` needs `client_secret_variable` or `private_key_variable`",
    )
}

fn urls(settings: &ServerSettings) -> Checked<'_> {
    let endpoints = [
        ("authorization_endpoint", &settings.authorization_endpoint),
        ("token_endpoint", &settings.token_endpoint),
        ("registration_endpoint", &settings.registration_endpoint),
        ("revocation_endpoint", &settings.revocation_endpoint),
    ];
    let others =
        [("issuer", &settings.issuer), ("client_metadata_url", &settings.client_metadata_url)];
    // That plain HTTP goes only to the server's own host is checked where a URL is used.
    let is_allowed_http =
        |url: &str| settings.allow_http && Url::parse(url).is_ok_and(|url| url.scheme() == "http");
    let is_url = |url: &str| url.trim() == url && (safe_url(url).is_ok() || is_allowed_http(url));
    for (key, url) in endpoints.into_iter().chain(others) {
        require(
            url.as_deref().is_none_or(is_url),
            &[key],
            "this must be an https URL, with no spaces",
        )?;
    }
    let Some((key, _)) = endpoints.into_iter().find(|(_, url)| url.is_some()) else {
        return Ok(());
    };
    require(
        settings.token_endpoint.is_some()
            && (settings.machine || settings.authorization_endpoint.is_some()),
        &[key],
        "endpoints that are set by hand need both `authorization_endpoint` and `token_endpoint`",
    )
}

fn authorization(settings: &ServerSettings) -> Checked<'_> {
    let is_uri = |uri: &str| uri.trim() == uri && Url::parse(uri).is_ok();
    require(
        !matches!(&settings.resource, Resource::Fixed(uri) if !is_uri(uri)),
        &["resource"],
        "`resource` is a URL, or false without quotes",
    )?;
    require(
        matches!(settings.redirect_host.as_deref(), None | Some("127.0.0.1" | "localhost")),
        &["redirect_host"],
        r#"`redirect_host` must be "127.0.0.1" or "localhost""#,
    )?;
    let is_path = |path: &str| path.starts_with('/') && !path.contains(['?', '#', ' ']);
    require(
        settings.redirect_path.as_deref().is_none_or(is_path),
        &["redirect_path"],
        "`redirect_path` must be a plain path that begins with `/`",
    )?;
    settings.authorize_parameters.keys().try_for_each(|name| {
        require(
            !OWN_PARAMETERS.contains(&name.as_str()),
            &["authorize_parameters", name],
            "`authorize_parameters` may not replace one that bearerd sets; `scopes` and \
             `resource` have settings of their own",
        )
    })
}

fn tools(settings: &ServerSettings) -> Checked<'_> {
    require(
        settings.hide_tools.iter().all(|glob| !glob.is_empty() && glob.trim() == glob),
        &["hide_tools"],
        "a name in `hide_tools` is empty, or has a space at one end",
    )
}

fn headers(settings: &ServerSettings) -> Checked<'_> {
    let token_header = settings.token_header.as_deref();
    require(
        token_header.is_none_or(|name| name.parse::<HeaderName>().is_ok()),
        &["token_header"],
        r#"`token_header` is a header's name alone, as "X-API-Key""#,
    )?;
    let tables = [("headers", &settings.headers), ("header_variables", &settings.header_variables)];
    for (table, entries) in tables {
        for (name, value) in entries {
            let keys = [table, name];
            require(header(name, value).is_some(), &keys, "this is not a valid HTTP header")?;
            require(
                !name.trim().eq_ignore_ascii_case("authorization"),
                &keys,
                "the `Authorization` header carries the login's token, and cannot be set",
            )?;
            require(
                token_header.is_none_or(|taken| !name.trim().eq_ignore_ascii_case(taken)),
                &keys,
                "this is the `token_header`, which carries the login's token",
            )?;
            require(table == "headers" || is_variable(value), &keys, NOT_A_VARIABLE)?;
            require(
                !value.contains("${"),
                &keys,
                "`${…}` is not expanded; use `header_variables`",
            )?;
        }
    }
    Ok(())
}

fn network(settings: &ServerSettings) -> Checked<'_> {
    let is_proxy =
        |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    require(
        settings.proxy.as_deref().is_none_or(is_proxy),
        &["proxy"],
        "`proxy` must be an http or https URL",
    )?;
    require(
        settings.ca_file.as_deref().is_none_or(Path::is_absolute),
        &["ca_file"],
        "`ca_file` must be an absolute path (`~` is not expanded)",
    )
}

fn store(store: &StoreChoice) -> Checked<'_> {
    match store {
        StoreChoice::Database | StoreChoice::Memory => Ok(()),
        StoreChoice::File(path) => require(
            FileStore::new(path).is_ok(),
            &["store", "file"],
            "`file` must be the absolute path of a file (`~` is not expanded)",
        ),
        StoreChoice::Commands(commands) => {
            for (key, argv) in [("load", &commands.load), ("save", &commands.save)] {
                require(
                    argv.first().is_some_and(|program| is_program(program)),
                    &["store", key],
                    "a command is a list: a program on PATH or at an absolute path, then each \
                     argument; no shell reads it",
                )?;
            }
            let named = commands.variables.iter().all(|name| is_variable(name));
            require(named, &["store", "variables"], NOT_A_VARIABLE)
        }
    }
}

/// A relative path would depend on where the daemon was started.
fn is_program(program: &str) -> bool {
    Path::new(program).is_absolute() || !(program.is_empty() || program.contains(['/', '\\', ' ']))
}
