//! Starting, reaching and stopping the daemon, from the outside. These are ordinary clients of it.

mod browser;
mod fetch;
mod installation;
pub mod presence;
mod serve;
pub mod service;
mod start;
mod starter;
mod stop;

pub use browser::{has_browser, open_browser};
pub use fetch::{Target, lending_may_help};
pub use installation::{install, uninstall};
pub use serve::{Instance, socket_is_managed};
pub use start::{start, take_turn};
pub use starter::Starter;
pub use stop::{clear_the_way, hand_over, stop, take_over};

use std::time::{Duration, Instant};

use bearerd_client::{Client, Launcher};
use bearerd_proto::{Error, ErrorCode, Paths, Result, Status};

/// A client that only ever makes plain calls.
pub fn client(paths: &Paths) -> Result<Client> {
    Client::with(paths, Launcher::default())
}

/// The status of a daemon that runs. Unlike a plain call, it does not wake a dormant service.
pub fn status(paths: &Paths) -> Result<Status> {
    if service::is_dormant(paths) {
        let cause = "the service is installed, but no daemon is running";
        return Err(Error::new(ErrorCode::NoDaemon, cause).remedy("run `bearerd start`"));
    }
    client(paths)?.status()
}

/// Calls `attempt` until it gives a value or `limit` is up.
fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            None if began.elapsed() < limit => {
                std::thread::sleep(
                    (began.elapsed() / 4)
                        .clamp(Duration::from_millis(1), Duration::from_millis(50)),
                );
            }
            outcome => return outcome,
        }
    }
}
