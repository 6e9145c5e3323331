//! The entry of a server that `bearerd run` wraps. It holds no key: the user's `env`
//! block stays theirs.

use std::path::{self, Path};

use bearerd_proto::{Error, Paths, Result};

use crate::cli::output;
use crate::cli::run::Names;
use crate::config::ServerAddress;
use crate::hosts::entry::{self, Entry, Invocation};
use crate::hosts::migration::{check_within_reach, is_mcp_remote};
use crate::hosts::server_command::ServerCommand;
use crate::{issuer, lifecycle};

pub const READ_ONLY: &str = "--read-only";

pub struct Wrapped {
    pub command: ServerCommand,
    pub allows_orders: bool,
    /// Those of `run` that the user gave, but for [`READ_ONLY`].
    pub flags: Vec<String>,
    /// The command, with absolute paths.
    words: Vec<String>,
    logins: Vec<ServerAddress>,
}

impl Wrapped {
    /// `command` has one word at least.
    pub fn new(
        paths: &Paths,
        names: &Names,
        allows_orders: bool,
        command: &[String],
    ) -> Result<Self> {
        // A host has a PATH and a working folder of its own.
        let found = which::which(&command[0]).ok().and_then(|found| path::absolute(found).ok());
        let found = found.ok_or_else(|| {
            Error::setup(format!("cannot find `{}`", command[0]))
                .remedy("install it, or give its path")
        })?;
        if command.iter().any(|word| is_mcp_remote(word)) {
            return Err(Error::setup(
                "mcp-remote needs no wrapping, since bearerd takes its place",
            )
            .remedy("run `bearerd setup HOST URL`, or `bearerd migrate`"));
        }
        let flags = names.arguments()?;
        let config = issuer::config_file(paths).current();
        names
            .wanted(&[])
            .try_for_each(|account| issuer::variables_of(account, &config).map(drop))?;
        let urls =
            flags.iter().filter_map(|flag| flag.strip_prefix("--token-var=")?.split_once('='));
        let logins = urls.map(|(_, url)| lifecycle::usable_address(url, None));
        let logins = logins.collect::<Result<Vec<_>>>()?;
        if !allows_orders && names.no_proxy && names.has_logins() {
            return Err(Error::setup("only the proxy can hold a login's calls to reads")
                .remedy("drop `--no-proxy`, or add `--allow-orders`"));
        }
        if !allows_orders && !names.has_logins() {
            // The entry would look read-only, and trade with keys that `run` never saw.
            check_within_reach(command)
                .map_err(|error| error.remedy("run `bearerd run --read-only` in there instead"))?;
        }
        let mut words = vec![entry::text(&found)?];
        for argument in &command[1..] {
            let file = path::absolute(argument)
                .ok()
                .filter(|file| file.is_file() && file.extension().is_some());
            words.push(file.map_or_else(|| Ok(argument.clone()), |file| entry::text(&file))?);
        }
        let command = ServerCommand::new(&words, Path::new(".")).expect("it has a word");
        if let Some(script) = &command.missing_script {
            return Err(Error::setup(format!("cannot find `{script}`"))
                .remedy("run this in its folder, or give its whole path"));
        }
        Ok(Self { command, allows_orders, flags, words, logins })
    }

    pub fn entry(&self, paths: &Paths) -> Result<Entry> {
        let arguments = [self.run_arguments(&self.flags), self.words.clone()].concat();
        Ok(Entry::Stdio(Invocation::new(paths, arguments)?))
    }

    /// What comes between bearerd and the server's command.
    pub fn run_arguments(&self, flags: &[String]) -> Vec<String> {
        let has_logins = flags.iter().any(|flag| flag.starts_with("--token-var"));
        // Only the proxy can hold a login's calls to reads.
        let needs_proxy = has_logins && !self.allows_orders;
        let kept = flags.iter().map(String::as_str);
        let kept = kept.filter(|&flag| flag != READ_ONLY && !(needs_proxy && flag == "--no-proxy"));
        let first = ["run"].into_iter().chain((!self.allows_orders).then_some(READ_ONLY));
        first.chain(kept).chain(["--"]).map(String::from).collect()
    }

    /// Says what the server may do, and what it still needs. An entry that `is_new` has no keys.
    pub fn explain(&self, is_new: bool) {
        output::say(match (self.allows_orders, self.logins.is_empty()) {
            (true, true) => "this server can place orders, and so can the model that drives it",
            (true, false) => "this server can do all that its token allows, and so can the model",
            (false, true) => {
                "this entry has `--read-only`, which blocks orders; to trade, put `--allow-orders` \
                 before the `--`"
            }
            (false, false) => {
                "this entry has `--read-only`, which blocks every POST, and all else but GET and HEAD, \
                 at that API; to allow those, put `--allow-orders` before the `--`"
            }
        });
        for address in &self.logins {
            let command = address.login_command();
            output::say(&format!(
                "it needs `{command}` once, with `--with-token` for a fixed token"
            ));
        }
        if is_new && self.logins.is_empty() {
            output::say("add the server's keys to the entry's `env`, as you would without bearerd");
        }
    }
}
