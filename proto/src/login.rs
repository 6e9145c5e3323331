//! Logging in to an MCP server. The daemon runs the flow; the caller only shows the user
//! where to go.

use serde::{Deserialize, Serialize};

use crate::hold::EnvironmentOffer;

/// Begins a consent, or joins the one that is under way. It has no `Debug`, since it can
/// hold a token.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoginRequest {
    /// The server's URL, with `#label` for a second login.
    pub account: String,
    /// The `WWW-Authenticate` value that the server answered with.
    pub challenge: Option<String>,
    /// The token that it answered so. If another has replaced it since, no login is needed.
    pub stale: Option<String>,
    /// Scopes to have beside the usual ones.
    pub scopes: Vec<String>,
    /// A person asked for this login. Those that programs set off are limited in number.
    pub by_user: bool,
    /// A first login is made only if the server refuses a request that has no token.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub if_needed: bool,
    /// The caller cannot open a browser, so the device grant is used where it is offered.
    pub no_browser: bool,
    /// The caller's own, as it offers it. If that is lent, the consent uses it first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentOffer>,
}

/// What the user is to do. Unless that is nothing, `await_login` gives the outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum LoginStep {
    /// There is a working token.
    Done,
    /// Visit a URL, which ends in a redirect to the daemon.
    Browser {
        /// An http(s) URL.
        url: String,
        /// True for one caller only, so that there is one tab.
        open: bool,
    },
    /// Enter a code on any device.
    Device {
        /// An http(s) URL.
        url: String,
        /// The code.
        user_code: String,
    },
}

/// The reply to `logins`. Unlike `status`, it leaves a URL's query as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Logins {
    /// Those that are stored or under way, working or not.
    pub known: Vec<String>,
    /// Those that callers have lately asked for, and that were never made.
    pub missing: Vec<String>,
}

/// The reply to `logout`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoggedOut {
    /// Whether anything was stored.
    pub cleared: bool,
    /// Whether the authorization server ended the grant.
    pub revoked: bool,
    /// Why it did not, if there was a grant.
    pub warning: Option<String>,
}
