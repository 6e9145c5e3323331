//! `bearerd setup`. It prints, and never edits a host's file.

mod wrapped;

use std::collections::{BTreeMap, BTreeSet};

use bearerd_proto::{Error, Paths, Request, Result, Status, is_server_url};

use super::output;
use super::run::Names;
use crate::config::{Config, ServerAddress};
use crate::hosts::Host;
use crate::hosts::entry::{self, Entry, Invocation};
use crate::issuer;
use crate::lifecycle::Target;

/// Print what to put in an MCP host's configuration, so that it uses your logins or a
/// wrapped server
#[derive(clap::Args)]
pub struct Setup {
    /// The program that is to use the server
    #[arg(ignore_case = true)]
    host: Host,
    /// The MCP server's URL [default: every login, and every server in config.toml]
    url: Option<String>,
    /// The label of a second login to that server
    #[arg(long = "as", value_name = "LABEL", requires = "url")]
    label: Option<String>,
    /// Use the stdio bridge even if the host could take a header helper
    #[arg(long)]
    bridge: bool,
    /// Let the wrapped server place orders. Without this it can only read
    #[arg(long)]
    allow_orders: bool,
    /// The default. It is accepted because `run` takes it.
    #[arg(long, hide = true, conflicts_with = "allow_orders")]
    read_only: bool,
    #[command(flatten)]
    names: Names,
    /// A broker's server, to wrap in `bearerd run`
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["url", "bridge"])]
    command: Vec<String>,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let paths = Paths::from_env()?;
        let flags = self.names.arguments()?;
        let entries = match self.command.split_first() {
            Some((program, rest)) => {
                wrapped::entry(&paths, flags, self.allow_orders, program, rest)?
            }
            None if flags.is_empty() && !self.allow_orders && !self.read_only => {
                self.remote_entries(&paths)?
            }
            None => {
                return Err(Error::setup("those flags are for a server to wrap")
                    .remedy("end with `-- COMMAND`"));
            }
        };
        output::line(&self.host.render(&entries)?)?;
        output::say(&format!("merge this into {}", self.host.place()));
        Ok(())
    }

    fn remote_entries(&self, paths: &Paths) -> Result<BTreeMap<String, Entry>> {
        let config = issuer::config_file(paths).current();
        config.check_servers()?;
        let addresses = match &self.url {
            Some(url) => BTreeSet::from([ServerAddress::parse(url, self.label.as_deref())?]),
            None => known_servers(&config)?,
        };
        let mut entries = BTreeMap::new();
        for address in &addresses {
            let entry = self.entry(paths, &config, address)?;
            entries.insert(free_name(address, &entries), entry);
        }
        Ok(entries)
    }

    fn entry(&self, paths: &Paths, config: &Config, address: &ServerAddress) -> Result<Entry> {
        // Only the bridge sends the headers, and takes the route, that config.toml sets.
        if self.bridge || !self.host.takes_helper() || config.server(address)?.shapes_requests() {
            return Ok(Entry::Stdio(Invocation::on_server(paths, "mcp", address)?));
        }
        output::say(&format!(
            "a header helper opens no browser: run `{}` once",
            address.login_command()
        ));
        let helper = Invocation::on_server(paths, "headers", address)?.for_shell()?;
        Ok(Entry::Http { url: address.url.to_string(), helper })
    }
}

fn known_servers(config: &Config) -> Result<BTreeSet<ServerAddress>> {
    let mut known: BTreeSet<_> = config.servers().map(|(address, _)| address.clone()).collect();
    let status: Status = Target::no_account()?.call(&Request::Status)?;
    for login in status.accounts.iter().filter(|account| is_server_url(&account.id)) {
        let address = ServerAddress::parse(&login.id, None)?;
        if address.url.query().is_none() {
            known.insert(address);
        } else if !known.iter().any(|known| known.shown() == login.id) {
            output::say(&format!("{} is left out, as its query is hidden; give its URL", login.id));
        }
    }
    if known.is_empty() {
        return Err(Error::setup("no server is known yet").remedy("run `bearerd setup HOST URL`"));
    }
    Ok(known)
}

fn free_name(address: &ServerAddress, taken: &BTreeMap<String, Entry>) -> String {
    let host = address.url.host_str().unwrap_or_default();
    let host = host.strip_prefix("mcp.").unwrap_or(host);
    let base = entry::name(&[host, address.label().unwrap_or_default()].join("-"));
    let numbered = (2..).map(|number| format!("{base}-{number}"));
    let mut names = std::iter::once(base.clone()).chain(numbered);
    names.find(|name| !taken.contains_key(name)).expect("the numbers do not run out")
}
