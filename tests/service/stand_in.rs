//! A `systemctl` that records its calls, and a socket as a manager would keep it.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use crate::support::{BEARERD, Home, Process};

/// Its `start` runs the daemon with no keys. A file `fail-VERB` in the home makes that verb fail.
const SYSTEMCTL: &str = r#"#!/bin/sh
echo "$* $XDG_RUNTIME_DIR$LS_APPSECRETKEY" >> "$HOME/calls"
if [ -e "$HOME/fail-$2" ]; then echo "no $2 today" >&2; exit 1; fi
case $2 in
restart) : > "$HOME/active" ;;
disable) rm -f "$HOME/active" ;;
is-active) [ -e "$HOME/active" ] && [ -e "$HOME/listens" ] ;;
start)
    : > "$HOME/journal"
    "$HOME/bin/bearerd" serve >> "$HOME/journal" 2>&1 &
    until [ -s "$HOME/journal" ]; do sleep 0.02; done ;;
esac
"#;

impl Home {
    /// Puts the stand-in first on `PATH`, and the daemon's files in their default place.
    pub(super) fn with_systemctl(mut self) -> Self {
        let bin = self.root().join("bin");
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(BEARERD, bin.join("bearerd")).unwrap();
        // By a child: a file that this process had open for writing may be too busy to run.
        let write = ["-c", "cat > bin/systemctl"];
        Process::spawn_with_input(self.program("sh").args(write), SYSTEMCTL).finish().success();
        fs::set_permissions(bin.join("systemctl"), Permissions::from_mode(0o700)).unwrap();
        self.unset("BEARERD_HOME").set("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        self
    }

    pub(super) fn mark(&self, name: &str) {
        fs::write(self.root().join(name), "").unwrap();
    }

    /// The calls of `systemctl` since this was last asked.
    pub(super) fn take_calls(&self) -> String {
        let calls = fs::read_to_string(self.root().join("calls")).unwrap_or_default();
        self.mark("calls");
        calls
    }

    pub(super) fn unit(&self) -> PathBuf {
        self.root().join(".config/systemd/user/bearerd.service")
    }

    pub(super) fn install(&self) {
        self.run(&["service", "install"]).success();
    }
}

/// The manager's listening socket.
pub struct Socket(UnixListener);

impl Socket {
    pub fn listen(home: &Home) -> Self {
        fs::create_dir_all(home.paths().folder()).unwrap();
        let _ = fs::remove_file(home.endpoint());
        Self(UnixListener::bind(home.endpoint()).unwrap())
    }

    /// Starts `serve` with the socket as descriptor 3, and with no keys.
    pub fn activate(&self, home: &Home) -> Process {
        let script = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" serve 3<&0 < /dev/null"#;
        let mut command = home.program("sh");
        command.args(["-c", script, BEARERD]).env_remove("LS_APPKEY").env_remove("LS_APPSECRETKEY");
        Process::spawn_reading(&mut command, OwnedFd::from(self.0.try_clone().unwrap()))
    }

    /// Whether a connection waits, for which a manager would start the daemon.
    pub fn was_used(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        !self.0.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}
