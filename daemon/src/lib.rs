//! The bearerd program. This library exists for the binary and its tests; it is not
//! a stable interface. Programs use `bearerd-client`.

mod bridge;
mod calls;
pub mod cli;
pub mod clock;
mod config;
mod credential;
mod errors;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod gateway;
mod holder;
mod hosts;
mod http;
mod ipc;
mod issuer;
mod keychain;
mod lender;
mod lifecycle;
mod log;
pub mod loopback;
mod oauth;
mod os;
pub mod sandbox;
mod secret;
mod store;

pub use lifecycle::former_folder;
pub use os::avoid_nss_modules;
