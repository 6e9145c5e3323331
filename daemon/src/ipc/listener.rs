//! Accepts connections, and keeps descriptors free for the daemon's own work.

use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use tracing::{debug, warn};

use super::clients::Clients;
use super::connection;
use super::daemon::Daemon;
use crate::os::{self, Listener};

const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(20);
/// Kept from clients for SQLite, the log and the event loop, and for each credential's issuance.
const RESERVED_DESCRIPTORS: usize = 48;
const DESCRIPTORS_PER_CREDENTIAL: usize = 2;

/// It never returns.
pub async fn accept_clients(listener: &Listener, daemon: &Rc<Daemon>, clients: &Rc<Clients>) {
    let descriptors = os::descriptor_limit();
    loop {
        match listener.accept().await {
            Ok((stream, pid)) => {
                let reserved =
                    RESERVED_DESCRIPTORS + DESCRIPTORS_PER_CREDENTIAL * daemon.registry.count();
                let evicted = clients.make_room(descriptors - reserved.min(descriptors / 2));
                clients.spawn(|entry| {
                    connection::serve(stream, daemon.callers.connected(pid), entry, daemon.clone())
                });
                if evicted {
                    // Its descriptor is free only once its task has been dropped.
                    tokio::task::yield_now().await;
                }
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                debug!("refused another user")
            }
            Err(error) => {
                warn!("cannot accept a client: {error}");
                clients.make_room(clients.count());
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}
