//! `BEARERD_SOCKET`. The daemon lives in the near home, and the far one reaches it by a forwarder.

#[cfg(target_os = "linux")]
mod clocks;
mod commands;
#[cfg(target_os = "linux")]
mod container;
mod forwarder;
mod rust_client;
#[cfg(target_os = "linux")]
mod ssh;

use std::path::PathBuf;

pub use forwarder::Forwarder;

use crate::support::{FakeLs, Home};

/// What a daemon or a holder leaves in `home`.
pub fn files_of_a_daemon(home: &Home) -> [PathBuf; 3] {
    let paths = home.paths();
    [paths.lock(), paths.folder().join("holders"), paths.credentials()]
}

pub struct Scene {
    pub ls: FakeLs,
    pub near: Home,
    /// It has the keys too, so that a daemon started there by mistake could issue.
    pub far: Home,
    pub token: String,
    socket: PathBuf,
    forwarder: Option<Forwarder>,
}

impl Scene {
    pub fn start() -> Self {
        let ls = FakeLs::start();
        let (near, mut far) = (Home::with_keys(&ls), Home::with_keys(&ls));
        let (token, socket) = (near.token(), Forwarder::point(&mut far));
        let forwarder = Some(Forwarder::start(&socket, &near));
        Self { ls, near, far, token, socket, forwarder }
    }

    pub fn cut(&mut self) {
        self.forwarder = None;
    }

    pub fn mend(&mut self) {
        self.forwarder = Some(Forwarder::start(&self.socket, &self.near));
    }

    /// Asserts that no daemon or holder has ever run in the far home.
    #[track_caller]
    pub fn assert_nothing_started(&self) {
        for file in files_of_a_daemon(&self.far) {
            assert!(!file.exists(), "{}", file.display());
        }
    }
}
