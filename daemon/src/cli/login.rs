//! `bearerd login`.

use std::io;

use bearerd_proto::{Done, Error, ErrorCode, LoginRequest, LoginStep, Paths, Request, Result};

use super::output;
use crate::config::ServerAddress;
use crate::lifecycle::{self, Target};

/// The server that a command is about.
#[derive(clap::Args)]
pub struct ServerArguments {
    /// The MCP server's URL
    url: String,
    /// A label, for a second login to the same server
    #[arg(long = "as", value_name = "LABEL")]
    label: Option<String>,
}

impl ServerArguments {
    pub fn address(&self) -> Result<ServerAddress> {
        ServerAddress::parse(&self.url, self.label.as_deref())
    }
}

/// Log in to a remote MCP server, once for all your programs
#[derive(clap::Args)]
pub struct Login {
    #[command(flatten)]
    server: ServerArguments,
    /// Ask for this scope too
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Log in on another device [default: when there is no display]
    #[arg(long)]
    no_browser: bool,
}

impl Login {
    pub fn run(self) -> Result<()> {
        let address = self.server.address()?;
        let (account, shown) = (address.to_string(), address.shown());
        let no_browser = self.no_browser || !lifecycle::has_browser();
        let request = LoginRequest {
            account: account.clone(),
            scopes: self.scopes,
            by_user: true,
            no_browser,
            environment: Target::no_account()?.lend_for_consent()?,
            ..LoginRequest::default()
        };
        let paths = Paths::from_env()?;
        match lifecycle::client(&paths)?.call(&Request::Login(request))? {
            LoginStep::Done => {
                output::say(&format!("logged in to {shown}; no new consent was needed"));
                return Ok(());
            }
            LoginStep::Device { url, user_code } => {
                output::say(&format!("on any device, open {url} and enter {user_code}"))
            }
            LoginStep::Browser { url, open } => {
                send_to_browser(&url, open, no_browser);
                // The redirect goes to a port of the daemon's machine, which may be another.
                if no_browser || paths.given_endpoint().is_some() {
                    take_pasted_address(account, no_browser);
                }
            }
        }
        await_consent(&address)?;
        output::say(&format!("logged in to {shown}"));
        Ok(())
    }
}

fn take_pasted_address(account: String, is_certain: bool) {
    output::say(if is_certain {
        "that ends at a page that cannot be reached; paste that page's address here"
    } else {
        "if that ends at a page that cannot be reached, paste that page's address here"
    });
    std::thread::spawn(move || pass_on_pasted_lines(&account));
}

fn send_to_browser(url: &str, open: bool, no_browser: bool) {
    output::say(&format!("log in at {url}"));
    if no_browser {
        return;
    }
    if open {
        let tell = |error: Error| output::say(&error.message);
        lifecycle::open_browser(url, tell).unwrap_or_else(tell);
    } else {
        output::say("a tab for this login is already open; if it is gone, open that address");
    }
}

fn await_consent(address: &ServerAddress) -> Result<()> {
    let request = Request::AwaitLogin { account: address.to_string() };
    match lifecycle::client(&Paths::from_env()?)?.call(&request) {
        Err(error) if error.code == ErrorCode::NoDaemon => {
            let command = address.login_command();
            let cause = "the daemon stopped before the login was finished";
            Err(Error::new(ErrorCode::LoginRequired, cause)
                .remedy(format!("run `{command}` again")))
        }
        outcome => outcome.map(|Done {}| ()),
    }
}

fn pass_on_pasted_lines(account: &str) -> Result<()> {
    let client = lifecycle::client(&Paths::from_env()?)?;
    for url in io::stdin().lines().map_while(io::Result::ok).filter(|line| !line.trim().is_empty())
    {
        // A failure that ends the login is reported by the thread that waits for it.
        match client.call::<Done>(&Request::Redirect { account: account.into(), url }) {
            Err(error) if error.code == ErrorCode::BadRequest => output::say(&error.message),
            _ => break,
        }
    }
    Ok(())
}
