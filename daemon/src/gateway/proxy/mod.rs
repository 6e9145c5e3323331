//! The HTTPS proxy, for programs whose origins are hard-coded.
//!
//! [`entry`] takes a `CONNECT` that has the run's password. For a site, [`opened`] then speaks TLS
//! with a certificate from [`authority`], and its requests go the way of those to a base URL. Any
//! other host gets a tunnel whose bytes are not looked at, from [`elsewhere`].

mod authority;
mod elsewhere;
mod entry;
pub(super) mod head;
mod logins;
mod opened;
mod tls;

pub use entry::Proxy;
