//! The issuers of accounts' tokens. An issuer knows its requests, replies, refusals and limits, and
//! nothing of caching or waiting. No code outside this folder knows one by name.
//!
//! A new broker is a file in `brokers/` that implements `Issuer` and [`Api`], and a line in the
//! list there. `environment/` makes accounts of the variables that each issuer names.

mod api;
mod brokers;
mod call_kind;
mod catalogue;
mod configured;
mod environment;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod generic;
mod issuance;
pub mod lane;
mod sites;
mod variables;
mod websocket;

pub use api::{Api, AuthEndpoint, ImitatedReply, Lane, Rejection};
pub use configured::{api_of, config_file, is_built_in, token_origin_of, variables_of};
pub use environment::{Environment, EnvironmentAccount, IN_SANDBOX, STAND_INS};
pub use issuance::KeyPair;
pub use sites::{Site, SiteKind};
pub use variables::Variables;
pub use websocket::{Answer, Dialect, Subject};
