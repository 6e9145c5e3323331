//! What the tests share. Most begin like this:
//!
//! ```text
//! let ls = FakeLs::start();
//! let home = Home::with_keys(&ls);
//! assert!(ls.accepts(&home.token()));
//! ```
//!
//! Dropping any of these ends the processes and threads behind it, also after a panic.

mod accounts;
#[cfg(target_os = "linux")]
mod disk;
mod fake_broker;
mod fake_ls;
mod home;
#[cfg(target_os = "linux")]
mod network;
mod oauth;
mod process;
#[cfg(target_os = "linux")]
mod timeline;
mod tls;
mod wait;
#[cfg(target_os = "linux")]
mod wall_clock;
mod websockets;
mod wire;

pub use accounts::assert_says;
#[cfg(target_os = "linux")]
pub use disk::Disk;
pub use fake_broker::{Broker, FakeBroker, Ledger};
pub use fake_ls::{FakeLs, response};
pub use home::{BEARERD, Home};
#[cfg(target_os = "linux")]
pub use network::{Front, isolated};
pub use oauth::{OAuth, ProtectedServer};
#[cfg(target_os = "linux")]
pub use process::memory_kib;
pub use process::{Finished, Process, kill, shell};
#[cfg(unix)]
pub use process::{Signal, signal};
#[cfg(target_os = "linux")]
pub use timeline::Timeline;
pub use tls::Authority;
pub use wait::{PATIENCE, wait_for, wait_until};
#[cfg(target_os = "linux")]
pub use wall_clock::WallClock;
pub use websockets::BrokerSockets;
pub use wire::Wire;
