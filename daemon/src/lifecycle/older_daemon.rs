//! A daemon of 0.1.0 makes way without checking its holder, so the command checks for it.
//!
//! That daemon passes on no login's variables, and no account that `config.toml` fails to define.
//! It also makes way with a login that it has not stored.

use bearerd_client::Client;
use bearerd_proto::{
    AccountState, EnvironmentOffer, Error, ErrorCode, Mode, Needed, Offers, Paths, Request, Result,
    is_server_url,
};

use super::detached;
use super::fetch::issuer_of;
use super::service::Service;
use super::shutdown::{entry_is_gone, would_lack};
use crate::config::{self, ServerAddress};
use crate::issuer;

/// Fails if the daemon is such a one, and has something that its successor would lack.
pub fn check(paths: &Paths, client: &Client) -> Result<()> {
    if checks_its_own_holder(client)? {
        return Ok(());
    }
    let (status, config) = (client.status()?, issuer::config_file(paths).current());
    // Its text is the only sign of a failed save, and does not say whose that was.
    let unsaved = status.warnings.iter().rfind(|it| it.ends_with("and saving is retried"));
    if let Some(why) = unsaved.filter(|_| status.accounts.iter().any(|it| is_server_url(&it.id))) {
        return Err(would_lack("a login that may not be stored yet", why));
    }
    // The service manager gives the next daemon the same variables.
    let keeps_variables = status.mode == Mode::Managed && Service::installed(paths).is_some();
    // Its holder is this program if we were installed over it. The old one reads no entry
    // of a file that has any mistake.
    let holder_is_old = detached::program() != &status.program;
    let any_mistake = config.mistakes().into_iter().next().filter(|_| holder_is_old);
    for credential in status.accounts.iter().filter(|it| it.state != AccountState::NoKeys) {
        let (id, issuer) = (&credential.id, issuer_of(&credential.id));
        let hidden_by = |mistake: Error| would_lack(id, &mistake.message);
        if is_server_url(id) {
            let settings = config.server(&ServerAddress::parse(id, None)?).map_err(hidden_by)?;
            let unset = settings.variables().find(|name| config::secret(name).is_err());
            if let Some(name) = unset.filter(|_| !keeps_variables) {
                let refusal = would_lack(name, "the running one is too old to pass it on");
                return Err(refusal.remedy("set it for this command").variable(name));
            }
        } else if !issuer::is_built_in(issuer) {
            any_mistake.clone().map_or(config.check_issuer(issuer), Err).map_err(hidden_by)?;
            if config.issuers().all(|(name, _)| name != issuer) {
                return Err(entry_is_gone(id));
            }
        }
    }
    Ok(())
}

/// Only a later daemon knows offers of an environment, and it needs one with an unknown route.
fn checks_its_own_holder(client: &Client) -> Result<bool> {
    let environment = Some(EnvironmentOffer { route: "unknown".into(), ..Default::default() });
    let offers = Offers { offers: Vec::new(), route: String::new(), environment };
    match client.call(&Request::Offer(offers)) {
        // It is stopping already, whatever we say.
        Err(error) if error.code == ErrorCode::Busy => Ok(true),
        reply => reply.map(|Needed { needed }| !needed.is_empty()),
    }
}
