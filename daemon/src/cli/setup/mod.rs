//! `bearerd setup`.

mod existing;
mod wrapped;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bearerd_proto::{Error, Paths, Request, Result, Status, is_server_url, tidy};
use url::Url;

use super::login::whole_address;
use super::output;
use super::run::Names;
use crate::config::{Config, ServerAddress};
use crate::hosts::Host;
use crate::hosts::document::Fields;
use crate::hosts::entry::{self, Entry, Invocation};
use crate::hosts::migration::Logins;
use crate::lifecycle::{self, Target};
use crate::{http, issuer};
use wrapped::Wrapped;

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
    /// The entry's name [default: from the URL or the command]
    #[arg(long, value_parser = entry_name)]
    name: Option<String>,
    /// Put the entry into the host's file, with a backup. It replaces the one that --name names.
    /// An entry that starts COMMAND already is wrapped where it is
    #[arg(long)]
    write: bool,
    /// Use the stdio bridge even if the host could take a header helper
    #[arg(long)]
    bridge: bool,
    /// Let the wrapped server place orders and make changes. Without this it can only read
    #[arg(long)]
    allow_orders: bool,
    /// The default. It is accepted because `run` takes it.
    #[arg(long, hide = true, conflicts_with = "allow_orders")]
    read_only: bool,
    #[command(flatten)]
    names: Names,
    /// A local server, to wrap in `bearerd run`
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["url", "bridge"])]
    command: Vec<String>,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        lifecycle::refuse_in_sandbox()?;
        let paths = Paths::from_env()?;
        let flags = self.names.arguments()?;
        let mut wrapped = None;
        let mut entries = if !self.command.is_empty() {
            let server = Wrapped::new(&paths, &self.names, self.allow_orders, &self.command)?;
            let server = wrapped.insert(server);
            BTreeMap::from([(server.command.name(), self.host.fields(&server.entry(&paths)?)?)])
        } else if flags.is_empty() && !self.allow_orders && !self.read_only {
            self.remote_entries(&paths)?
        } else {
            return Err(Error::setup("those flags are for a server to wrap")
                .remedy("end with `-- COMMAND`"));
        };
        if let Some(name) = &self.name {
            if entries.len() > 1 {
                return Err(Error::setup("`--name` is for one server").remedy("give its URL"));
            }
            entries = entries.into_values().map(|fields| (name.clone(), fields)).collect();
        }
        if self.write {
            let name = self.name.as_deref();
            return written::write(&paths, self.host, entries, name, wrapped.as_ref());
        }
        wrapped.inspect(|server| server.explain(true));
        if self.command.iter().any(|word| word == "--write") {
            output::say("nothing was written: `--write` after the `--` is the server's own flag");
        }
        output::line(&self.host.render(&entries))?;
        output::say(&format!("merge this into {}", self.host.place()));
        Ok(())
    }

    fn remote_entries(&self, paths: &Paths) -> Result<BTreeMap<String, Fields>> {
        let config = issuer::config_file(paths).current();
        config.check_servers()?;
        let addresses = match &self.url {
            Some(word) if Path::new(word).is_file() || which::which(word).is_ok() => {
                return Err(Error::setup(format!("`{word}` is a program, not a URL"))
                    .remedy("put `--` before a server's command"));
            }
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

    fn entry(&self, paths: &Paths, config: &Config, address: &ServerAddress) -> Result<Fields> {
        let settings = config.server(address)?;
        address.check_transport(settings.allow_http)?;
        let variables: BTreeSet<_> = settings.variables().collect();
        // Only the bridge applies the settings, falls back to SSE, and opens a browser.
        let needs_bridge = settings.shapes_requests()
            || !settings.hide_tools.is_empty()
            || !variables.is_empty()
            || address.url.path().trim_end_matches('/').ends_with("/sse");
        if !self.bridge && self.host.takes_helper() && !needs_bridge {
            if has_login(paths, address)? {
                let helper = Invocation::on_server(paths, "headers", address)?.for_shell()?;
                return self.host.fields(&Entry::Http { url: address.url.to_string(), helper });
            }
            output::say(&format!(
                "this entry has the bridge, since a header helper works only after `{}`",
                address.login_command()
            ));
        }
        let bridge = Entry::Stdio(Invocation::on_server(paths, "mcp", address)?);
        let mut fields = self.host.fields(&bridge)?;
        for variable in variables {
            self.host.pass_on(variable, &mut fields);
            output::say(&format!(
                "config.toml names {variable}: set it in the entry's `env`{}",
                if self.host == Host::ClaudeDesktop { "" } else { ", or where the host starts" }
            ));
        }
        Ok(fields)
    }
}

/// It starts a daemon only if there is a store to ask about.
fn has_login(paths: &Paths, address: &ServerAddress) -> Result<bool> {
    let is_stored = paths.credentials().exists();
    Ok(if is_stored { Logins::all(paths)? } else { Logins::if_running(paths) }.works(address))
}

fn entry_name(text: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let name = Some(tidy(text)).filter(|name| !name.is_empty() && name.bytes().all(is_plain));
    name.map(String::from)
        .ok_or_else(|| Error::setup("hosts take only letters, digits, `_` and `-`"))
}

fn known_servers(config: &Config) -> Result<BTreeSet<ServerAddress>> {
    let mut known: BTreeSet<_> = config.servers().map(|(address, _)| address.clone()).collect();
    let status: Status = Target::no_account()?.call(&Request::Status)?;
    for login in status.accounts.iter().filter(|account| is_server_url(&account.id)) {
        let address = ServerAddress::parse(&login.id, None)?;
        if !login.id.contains("****") {
            known.insert(address);
        } else if address.url.query().is_none()
            && let Ok(whole) = whole_address(&login.id, None)
        {
            known.insert(whole);
        } else if !known.iter().any(|known| known.shown() == login.id) {
            output::say(&format!(
                "{} is left out, as a part of it is hidden; give its URL",
                login.id
            ));
        }
    }
    if known.is_empty() {
        return Err(Error::setup("no server is known yet").remedy("run `bearerd setup HOST URL`"));
    }
    Ok(known)
}

fn free_name(address: &ServerAddress, taken: &BTreeMap<String, Fields>) -> String {
    let base =
        entry::name(&[&service(&address.url), address.label().unwrap_or_default()].join("-"));
    let numbered = (2..).map(|number| format!("{base}-{number}"));
    let mut names = std::iter::once(base.clone()).chain(numbered);
    names.find(|name| !taken.contains_key(name)).expect("the numbers do not run out")
}

/// `notion` for `mcp.notion.com`, and `local-3000` for a port of this machine.
fn service(url: &Url) -> String {
    let Some(domain) = url.domain().filter(|_| !http::is_loopback(url)) else {
        let place = if http::is_loopback(url) { "local" } else { "server" };
        return format!("{place}-{}", url.port_or_known_default().unwrap_or_default());
    };
    let domain = domain.trim_end_matches('.');
    let labels = domain.rsplit_once('.').map_or(domain, |(labels, _)| labels).split('.');
    let telling = labels.filter(|label| !["mcp", "api", "www", "co", "com"].contains(label));
    Some(telling.collect::<Vec<_>>().join("-")).filter(|it| !it.is_empty()).unwrap_or(domain.into())
}
