//! Undoes what an enclosing `bearerd run` has set for its program.
//!
//! A daemon that took that run's proxy for its own route would send its token requests to itself,
//! and would lose its route when the run ends.

use std::collections::BTreeMap;
use std::env;

use crate::os;

/// The user's name in the URL of a run's proxy.
pub const RUN_PROXY_USER: &str = "bearerd-run";
/// A JSON object of the variables that `run` changed for its proxy, each as it was before.
pub const OUTER_VARIABLES: &str = "BEARERD_OUTER_VARIABLES";

/// To be called before the process has a second thread.
pub fn leave_enclosing_run() {
    let is_ours =
        |name| env::var(name).is_ok_and(|url| url.contains(&format!("//{RUN_PROXY_USER}:")));
    let before: BTreeMap<String, Option<String>> = match env::var(OUTER_VARIABLES) {
        Ok(text) => serde_json::from_str(&text).unwrap_or_default(),
        // A host in between may pass on the proxy and the roots, and no variable that it does not know.
        Err(_) if is_ours("HTTPS_PROXY") || is_ours("https_proxy") => {
            ["HTTPS_PROXY", "https_proxy", "SSL_CERT_FILE"].map(|name| (name.into(), None)).into()
        }
        Err(_) => return,
    };
    for (name, value) in before.into_iter().chain([(OUTER_VARIABLES.into(), None)]) {
        os::set_variable_at_start(&name, value.as_deref());
    }
}
