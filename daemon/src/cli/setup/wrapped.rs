//! The entry of a server that `bearerd run` wraps. It holds no key: the user's `env`
//! block stays theirs.

use std::path::{self, Path};

use bearerd_proto::{Error, Paths, Result};

use crate::cli::output;
use crate::cli::run::Names;
use crate::hosts::entry::{self, Entry, Invocation};
use crate::hosts::migration::is_mcp_remote;
use crate::{issuer, lifecycle};

pub fn entry(
    paths: &Paths,
    names: &Names,
    allows_orders: bool,
    program: &str,
    rest: &[String],
) -> Result<(String, Entry)> {
    // A host has a PATH and a working folder of its own.
    let found = which::which(program).ok().and_then(|found| path::absolute(found).ok());
    let found = found.ok_or_else(|| {
        Error::setup(format!("cannot find `{program}`")).remedy("install it, or give its path")
    })?;
    if [program].into_iter().chain(rest.iter().map(String::as_str)).any(is_mcp_remote) {
        return Err(Error::setup("mcp-remote needs no wrapping, since bearerd takes its place")
            .remedy("run `bearerd setup HOST URL`, or `bearerd migrate`"));
    }
    let mut flags = names.arguments()?;
    let config = issuer::config_file(paths).current();
    names.wanted(&[]).try_for_each(|account| issuer::variables_of(account, &config).map(drop))?;
    let urls = flags.iter().filter_map(|flag| flag.strip_prefix("--token-var=")?.split_once('='));
    let logins = urls.map(|(_, url)| lifecycle::usable_address(url, None));
    let logins = logins.collect::<Result<Vec<_>>>()?;
    if !allows_orders && names.no_proxy && names.has_logins() {
        return Err(Error::setup("only the proxy can hold a login's calls to reads")
            .remedy("drop `--no-proxy`, or add `--allow-orders`"));
    }
    if !allows_orders {
        flags.insert(0, "--read-only".into());
    }
    let mut arguments =
        [vec!["run".into()], flags, vec!["--".into(), entry::text(&found)?]].concat();
    for argument in rest {
        let file = path::absolute(argument)
            .ok()
            .filter(|file| file.is_file() && file.extension().is_some());
        arguments.push(file.map_or_else(|| Ok(argument.clone()), |file| entry::text(&file))?);
    }
    output::say(match (allows_orders, names.has_logins()) {
        (true, false) => "this server can place orders, and so can the model that drives it",
        (true, true) => "this server can do all that its token allows, and so can the model",
        (false, false) => {
            "this entry has `--read-only`, which blocks orders; to trade, put `--allow-orders` \
             before the `--`"
        }
        (false, true) => {
            "this entry has `--read-only`, which blocks every POST, and all else but GET and HEAD, \
             at that API; to allow those, put `--allow-orders` before the `--`"
        }
    });
    for address in logins {
        let command = address.login_command();
        output::say(&format!("it needs `{command}` once, with `--with-token` for a fixed token"));
    }
    if !names.has_logins() {
        output::say("add the server's keys to the entry's `env`, as you would without bearerd");
    }
    Ok((name(program, rest), Entry::Stdio(Invocation::new(paths, arguments)?)))
}

/// After a runner such as `npx`, the first argument that is no flag says more than the
/// program does.
fn name(program: &str, rest: &[String]) -> String {
    let subject =
        rest.iter().map(String::as_str).find(|word| !word.starts_with('-') && *word != "run");
    let last =
        Path::new(subject.unwrap_or(program)).file_name().unwrap_or_default().to_string_lossy();
    let name = entry::name(last.split('@').next().unwrap_or_default()).to_lowercase();
    if name.is_empty() { "broker".into() } else { name }
}
