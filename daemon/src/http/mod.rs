//! Requests that carry a credential: bounded in time and size, never redirected, never repeated.
//!
//! A [`Route`] chooses the proxy and the root certificates, both for reqwest's clients and for the
//! bare connections of a [`Connector`].

mod address;
mod connector;
mod cookies;
mod enclosing_run;
mod failure;
mod reply;
mod route;

pub use address::{UnsafeUrl, is_loopback, is_plain_http, safe_url, web_url};
pub use connector::{Connector, Stream};
pub use enclosing_run::{OUTER_VARIABLES, RUN_PROXY_USER, leave_enclosing_run};
pub use failure::failed;
pub use reply::{
    JsonReply, MAX_REDIRECTS, challenge, is_token, may_be_sse, media_type, redirection, send,
    send_and_read, with_token, within_origin,
};
pub use route::{
    LONGEST_IDLE, Route, TIMEOUT, USER_AGENT, client, crypto_provider, route_digest,
    route_variables,
};
