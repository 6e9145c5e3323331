//! `bearerd run`.

mod accounts;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod names;
pub mod program;
mod proxying;
mod token_variables;
mod trust;
mod variables;

use std::ffi::OsString;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, Paths, Result, SOCKET_VARIABLE};

use super::runtime::block_on;
use super::{late_flags, output};
use crate::gateway::{Accounts, BaseUrl, Context, Endpoint, Progress, Proxy, Records};
use crate::issuer::{self, Environment};
use crate::lifecycle::{self, Starter};
use crate::os::{self, SupervisedChild};
use crate::{clock, store};
use accounts::Given;
use names::Alias;
pub use names::Names;
use trust::RunFolder;
pub use variables::Variables;

/// A bot may never exit, so one that has made no call by then is told of while it runs.
const TIME_TO_FIRST_CALL: Duration = Duration::from_secs(20);

/// Run an unmodified program on the shared token and call budget
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    names: Names,
    /// Send only calls that are known to be reads, and give the program no real token
    #[arg(long)]
    read_only: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<()> {
        self.check_late_flags()?;
        SupervisedChild::end_like(block_on(self.wrap())?)
    }

    /// One who puts `--read-only` or `--account` last must not think that it holds orders back.
    fn check_late_flags(&self) -> Result<()> {
        let late = late_flags::among::<Self>(&self.command[1..]);
        if let Some(flag) = late.first().filter(|_| !late_flags::follows_dashes(&self.command)) {
            return Err(Error::setup(format!("it is not clear whose flag `{flag}` is")).remedy(
                "write bearerd's flags, then `--`, then the program with its own arguments",
            ));
        }
        if !self.read_only && late.iter().any(|flag| flag == "--read-only") {
            output::say(
                "this run is not read-only: `--read-only` after the `--` is the program's own flag",
            );
        }
        Ok(())
    }

    async fn wrap(self) -> Result<ExitStatus> {
        let paths = Paths::from_env()?;
        let config = issuer::config_file(&paths).current();
        let (environment, aliases) = self.names.read(&config)?;
        if self.read_only && self.names.no_proxy && self.names.has_logins() {
            let cause = "with `--read-only`, a login's calls must go through the proxy";
            return Err(Error::setup(cause).remedy("drop `--no-proxy`"));
        }
        let token_variables = self.names.token_variables(&aliases)?;
        let starter = Starter::new(&environment.accounts, &config)?;
        let records = Records::new(&paths, &self.command, self.read_only)?;
        let context =
            Context::new(paths.clone(), config, starter, records, self.read_only, output::say);
        let (environment, takes_any) = (Rc::new(environment), self.names.includes_all());
        let bound = environment.clone();
        let may_take_up = move |account: &_| takes_any && accounts::is_allowed(account, &bound);
        let accounts = Accounts::new(context.clone(), Box::new(may_take_up))?;
        let given = self.find_accounts(&paths, &accounts, &environment, &aliases)?;
        given.iter().try_for_each(|given| given.check_can_fill(&aliases))?;
        warn_of_rivals(&paths, &environment);

        let mut variables = Variables::inherited(&self.names, &environment.config, &aliases);
        let mut base_urls = open_base_urls(&accounts, &given, &aliases, &mut variables).await?;
        let logins = token_variables::open_logins(&context, &token_variables).await?;
        for (variable, login) in token_variables.iter().zip(&logins) {
            variables.set(&variable.name, Some(login.given.as_str().into()));
        }
        if accounts.matching(|_| true).is_empty() {
            // No broker's call is expected.
            context.progress.set(Progress::Seen);
        }
        let needs_folder = self.read_only || !self.names.no_proxy;
        let folder = needs_folder.then(|| RunFolder::create(&paths)).transpose()?;
        if let Some(folder) = folder.as_ref().filter(|_| self.read_only) {
            let endpoint = os::endpoint_of_run(&paths, &folder.path)?;
            base_urls.retain(|it| self.names.no_proxy || it.site.origin.scheme() != "https");
            Endpoint::open(accounts.clone(), base_urls, &endpoint)?;
            variables.set(SOCKET_VARIABLE, Some(endpoint.into()));
        }
        if let Some(folder) = folder.as_ref().filter(|_| !self.names.no_proxy) {
            proxying::lead_through(&*Proxy::open(accounts, logins).await?, folder, &mut variables)?;
        }
        let child = program::spawn(&mut variables.command(&self.command))?;
        context.records.start(child.id());
        // Only now, so that the child has the limit that we were started with.
        context.descriptors.share_out(os::descriptor_limit());
        // The host must see the end of the output when the server closes it.
        let _ = os::close_stdout();
        let mut ended = pin!(program::wait(child));
        let mut reported = None;
        let status = match tokio::time::timeout(TIME_TO_FIRST_CALL, &mut ended).await {
            Ok(status) => status,
            Err(_) => {
                // An MCP server, whose stdin is its host's pipe, makes no call until it is asked to.
                reported = Some(context.progress.get()).filter(|_| !os::stdin_is_pipe());
                let when = format!(" in its first {} s", TIME_TO_FIRST_CALL.as_secs());
                reported.inspect(|&progress| self.warn_if_missed(progress, &when));
                ended.await
            }
        }?;
        context.records.flush(&context.starter).await.inspect(|warning| output::say(warning));
        if reported != Some(context.progress.get()) && !program::was_interrupted(status) {
            self.warn_if_missed(context.progress.get(), "");
        }
        Ok(status)
    }

    /// Starts the daemon, and gives the accounts whose variables the program gets.
    fn find_accounts(
        &self,
        paths: &Paths,
        all: &Accounts,
        environment: &Environment,
        aliases: &[Alias],
    ) -> Result<Vec<Given>> {
        let own = environment.accounts.iter().map(|keys| accounts::of_environment(all, keys));
        let mut given = own.collect::<Result<Vec<_>>>()?;
        let of_daemon = match given.is_empty() && !lifecycle::may_have_secrets(paths) {
            true => Vec::new(),
            false => lifecycle::start(paths, environment)?.accounts,
        };
        for name in self.names.wanted(aliases) {
            if given.iter().all(|known| known.name != name) {
                given.push(accounts::named(all, name, environment, &of_daemon)?);
            }
        }
        if given.is_empty() && !self.names.has_logins() {
            accounts::all_of_daemon(all, environment, &of_daemon)
        } else {
            Ok(given)
        }
    }

    /// Tells of a program that may have gone round the gateway.
    fn warn_if_missed(&self, progress: Progress, when: &str) {
        let seen = match progress {
            Progress::Nothing => "no request of the program reached the gateway",
            Progress::Connected => {
                return output::say(&format!(
                    "the program connected to a broker through the proxy, but sent no call{when}. If \
                     it does not trust this run's certificate, have it use the roots in SSL_CERT_FILE"
                ));
            }
            Progress::LoggedIn => "the program logged in, but no call of it reached the gateway",
            Progress::Seen => return,
        };
        let advice = if self.names.no_proxy {
            "it has a hard-coded origin or another variable for it: drop `--no-proxy`, or add \
             `--url-var NAME`"
        } else {
            "it did so in a way that ignores HTTPS_PROXY, as Java, Node before 22.21 and Python's \
             http.client do: change that, or name its variable for the base URL with `--url-var NAME`"
        };
        // A client library asks the daemon itself, and may be given an origin that needs no proxy.
        output::say(&format!(
            "{seen}{when}. If it called a broker without a client library of bearerd, {advice}"
        ));
    }
}

/// Opens one base URL for the accounts of each site, and sets each account's variables.
async fn open_base_urls(
    accounts: &Rc<Accounts>,
    given: &[Given],
    aliases: &[Alias],
    variables: &mut Variables,
) -> Result<Vec<Rc<BaseUrl>>> {
    let mut opened = Vec::<Rc<BaseUrl>>::new();
    for given in given {
        let identity = &given.account.identity;
        let base_url = match opened.iter().find(|base_url| base_url.site.serves(identity)) {
            Some(shared) => shared.clone(),
            None => BaseUrl::open(accounts.clone(), identity).await?,
        };
        variables.point_at(&base_url.url(identity), given, aliases);
        opened.push(base_url);
    }
    Ok(opened)
}

fn warn_of_rivals(paths: &Paths, environment: &Environment) {
    let live = store::keys_of_rival(paths, clock::now().wall);
    for keys in environment.accounts.iter().filter(|keys| live.contains(&keys.identity.key_hash)) {
        output::say(&format!(
            "{}: an unwrapped mcp-lsopenapi server has a live token for this key, and the two \
             kill each other's tokens; start every copy with `bearerd run --`",
            keys.identity.name
        ));
    }
}
