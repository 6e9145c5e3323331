//! `bearerd login`.

use std::collections::BTreeSet;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bearerd_proto::{
    Done, Error, ErrorCode, LoginRequest, LoginStep, Logins, Paths, Request, Result,
};

use super::{output, token_input};
use crate::config::ServerAddress;
use crate::hosts::migration;
use crate::issuer;
use crate::lifecycle::{self, Target};

/// How long a login waits in silence. Many servers show a refusal in the browser and never redirect.
const SILENCE: Duration = Duration::from_secs(15);

/// The login that lines on stdin are for, once a thread reads them.
static REDIRECTED_LOGIN: Mutex<Option<String>> = Mutex::new(None);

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
        whole_address(&self.url, self.label.as_deref())
    }
}

/// Takes a URL also as a message has shown it, with a key masked, so that its command can be copied.
pub fn whole_address(url: &str, label: Option<&str>) -> Result<ServerAddress> {
    if !url.contains("****") {
        return lifecycle::usable_address(url, label);
    }
    let (shown, Logins { known, missing }) = (ServerAddress::parse(url, label)?.shown(), logins()?);
    let all = known.iter().chain(&missing).flat_map(|login| ServerAddress::parse(login, None));
    let mut fitting: BTreeSet<_> = all.filter(|login| login.shown() == shown).collect();
    let only = fitting.pop_first().filter(|_| fitting.is_empty());
    let only = only.ok_or_else(|| ServerAddress::not_whole(ErrorCode::BadSetup))?;
    lifecycle::usable_address(&only.to_string(), None)
}

/// Log in to a remote MCP server, once for all your programs
#[derive(clap::Args)]
pub struct Login {
    /// The MCP server's URL [default: every login that has ended or is yet to be made]
    url: Option<String>,
    /// A label, for a second login to the same server
    #[arg(long = "as", value_name = "LABEL", requires = "url")]
    label: Option<String>,
    /// Ask for this scope too
    #[arg(long = "scope", value_name = "SCOPE", requires = "url")]
    scopes: Vec<String>,
    /// Log in on another device [default: when there is no display]
    #[arg(long)]
    no_browser: bool,
    /// Store a fixed token, read from stdin or a hidden prompt
    #[arg(long, requires = "url", conflicts_with_all = ["scopes", "no_browser"])]
    with_token: bool,
    /// Taken only so that the parser's error does not repeat a token that was put here
    #[arg(hide = true)]
    misplaced: Vec<String>,
}

/// How a login came to work.
#[derive(PartialEq)]
enum Outcome {
    WorkedAlready,
    Consented,
}

impl Login {
    pub fn run(self) -> Result<()> {
        if !self.misplaced.is_empty() {
            return Err(Error::setup("`login` takes one URL, and never a token as an argument")
                .remedy(
                    "`bearerd login URL --with-token` reads it from stdin or a hidden prompt",
                ));
        }
        let Some(url) = &self.url else { return self.renew_all() };
        // All queries look alike when masked, so the token could replace another login's.
        if self.with_token && url.contains("?****") {
            return Err(ServerAddress::not_whole(ErrorCode::BadSetup));
        }
        let address = whole_address(url, self.label.as_deref())?;
        if self.with_token {
            return paste(&address);
        }
        // A daemon that is too old to list its logins can still make this one.
        let known = logins().unwrap_or_default().known;
        if !known.contains(&address.to_string()) {
            address.similar_among(&known).inspect(|note| output::say(note));
        }
        if self.log_in(&address)? == Outcome::WorkedAlready {
            let (shown, logout) = (address.shown(), address.command("logout"));
            output::say(&match is_pasted(&address)? {
                true => format!("the pasted token works; for an OAuth login, run `{logout}` first"),
                false => format!("logged in to {shown}; no new consent was needed"),
            });
        }
        Ok(())
    }

    /// Tries each OAuth login on its server, since only the server knows whether it has ended one. Then
    /// come the servers of `config.toml` that have no login yet.
    fn renew_all(&self) -> Result<()> {
        let Logins { known, missing } = logins()?;
        let known: Vec<_> = known.iter().flat_map(|it| ServerAddress::parse(it, None)).collect();
        let config = issuer::config_file(&Paths::from_env()?).current();
        // An entry without a label may be there only for the labelled logins to its server.
        let is_made = |address: &ServerAddress| {
            known.iter().any(|known| known == address || known.unlabelled() == *address)
        };
        let new = config.servers().filter(|(address, it)| !it.machine && !is_made(address));
        let new = new.map(|(address, settings)| (address, settings.token_header.is_some()));
        let all: Vec<_> = known.iter().map(|address| (address, false)).chain(new).collect();
        let mut failures = Vec::new();
        for &(address, needs_paste) in &all {
            let outcome = match needs_paste {
                true => Err(address.paste_required("it has a `token_header`, and no token")),
                false => self.log_in(address).map_err(or_start_its_host),
            };
            match outcome {
                Ok(Outcome::Consented) => {}
                Ok(Outcome::WorkedAlready) if is_pasted(address)? => output::say(&format!(
                    "{} has a pasted token, and needs no consent",
                    address.shown()
                )),
                Ok(Outcome::WorkedAlready) => output::say(&format!("{} works", address.shown())),
                Err(error) => {
                    output::say(&format!("{}: {}", address.shown(), output::explain(&error)));
                    failures.push(error.code);
                }
            }
        }
        // Any program can ask about any URL, so the user chooses which of these gets a tab.
        let missing = missing.iter().flat_map(|login| ServerAddress::parse(login, None));
        for address in missing.filter(|missing| all.iter().all(|(tried, _)| *tried != missing)) {
            output::say(&format!(
                "a program has asked for a login that you have not made; if its server needs one and you want it, run `{}`",
                address.login_command()
            ));
        }
        let (failed, all) = (failures.len(), all.len());
        match failures.iter().find(|code| **code == ErrorCode::LoginRequired).or(failures.first()) {
            Some(&code) => {
                let summary = format!("logins that are not working: {failed} of {all}");
                return Err(Error::new(code, summary));
            }
            None if all == 0 => output::say("there is no login yet; `bearerd login URL` makes one"),
            None => output::say("all logins are ready"),
        }
        Ok(())
    }

    fn log_in(&self, address: &ServerAddress) -> Result<Outcome> {
        let no_browser = self.no_browser || !lifecycle::has_browser();
        let request = LoginRequest {
            account: address.to_string(),
            scopes: self.scopes.clone(),
            by_user: true,
            if_needed: self.url.is_none(),
            no_browser,
            environment: Target::no_account()?.lend_for_consent()?,
            ..LoginRequest::default()
        };
        let paths = Paths::from_env()?;
        let step = lifecycle::client(&paths)?.call(&Request::Login(request))?;
        if self.url.is_none() && step != LoginStep::Done {
            output::say(&format!("{} needs your consent", address.shown()));
        }
        match step {
            LoginStep::Done => return Ok(Outcome::WorkedAlready),
            LoginStep::Device { url, user_code } => {
                output::say(&format!("on any device, open {url} and enter {user_code}"))
            }
            LoginStep::Browser { url, open } => {
                send_to_browser(&url, open, no_browser);
                // The redirect goes to a port of the daemon's machine, which may be another.
                if no_browser || paths.given_endpoint().is_some() {
                    take_pasted_address(address.to_string(), no_browser);
                }
            }
        }
        let _until_dropped = advise_after_silence(address);
        await_consent(address)?;
        output::say(&format!("logged in to {}", address.shown()));
        Ok(Outcome::Consented)
    }
}

fn is_pasted(address: &ServerAddress) -> Result<bool> {
    Ok(migration::Logins::if_running(&Paths::from_env()?).is_pasted(address))
}

/// A client's secret is often set only in a host's entry, whose bridge then makes the login.
fn or_start_its_host(error: Error) -> Error {
    match error.code == ErrorCode::UnknownAccount && error.variable.is_some() {
        true => error.remedy("set it for this command, or start the host whose entry has it"),
        false => error,
    }
}

/// It starts the daemon, which finds the stored ones.
fn logins() -> Result<Logins> {
    Target::no_account()?.call(&Request::Logins)
}

fn paste(address: &ServerAddress) -> Result<()> {
    let (token, shown) = (token_input::read(address)?, address.shown());
    let known = logins()?.known;
    let target = Target::no_account()?;
    target.lend()?;
    target.paste(address, &token)?;
    if known.contains(&address.to_string()) {
        output::say(&format!("stored the token for {shown}, in place of any earlier one"));
    } else {
        output::say(&format!("stored the token for {shown}"));
        address.similar_among(&known).inspect(|note| output::say(note));
    }
    Ok(())
}

/// Says what to do about a refusal in the browser, unless the result is dropped first.
fn advise_after_silence(address: &ServerAddress) -> mpsc::Sender<()> {
    let advice = format!(
        "still waiting. If the browser shows a refusal, no answer will come: press Ctrl-C. For an \
         unknown client, run `{login}` again; for a refused client, redirect URI or scope, set \
         `client_id`, `redirect_port` or `scopes` in this server's entry in config.toml; or \
         paste a token with `{login} --with-token`",
        login = address.login_command()
    );
    let (waiting, ended) = mpsc::channel();
    std::thread::spawn(move || {
        if ended.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout) {
            output::say(&advice);
        }
    });
    waiting
}

fn take_pasted_address(account: String, is_certain: bool) {
    output::say(if is_certain {
        "that ends at a page that cannot be reached; paste that page's address here"
    } else {
        "if that ends at a page that cannot be reached, paste that page's address here"
    });
    if REDIRECTED_LOGIN.lock().unwrap_or_else(PoisonError::into_inner).replace(account).is_none() {
        std::thread::spawn(pass_on_pasted_lines);
    }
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

fn pass_on_pasted_lines() -> Result<()> {
    let client = lifecycle::client(&Paths::from_env()?)?;
    for url in io::stdin().lines().map_while(io::Result::ok).filter(|line| !line.trim().is_empty())
    {
        let account = REDIRECTED_LOGIN.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let request = Request::Redirect { account: account.unwrap_or_default(), url };
        // A failure that ends the login is reported by the thread that waits for it.
        if let Err(error) = client.call::<Done>(&request)
            && error.code == ErrorCode::BadRequest
        {
            output::say(&error.message);
        }
    }
    Ok(())
}
