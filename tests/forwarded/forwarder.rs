//! Forwards a socket as ssh does: it accepts, and closes if its far end is down.

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::{fs, io, thread};

use bearerd_proto::SOCKET_VARIABLE;

use crate::support::Home;

/// Dropping it cuts its connections and removes its socket.
pub struct Forwarder {
    socket: PathBuf,
    /// `None` once it is dropped.
    open: Arc<Mutex<Option<Vec<Weak<UnixStream>>>>>,
}

impl Forwarder {
    /// Sets `BEARERD_SOCKET` in `far`, and returns the path. Nothing listens there yet.
    pub fn point(far: &mut Home) -> PathBuf {
        let socket = far.root().join("forwarded.sock");
        far.set(SOCKET_VARIABLE, &socket);
        socket
    }

    pub fn start(socket: &Path, near: &Home) -> Self {
        let (listener, target) = (UnixListener::bind(socket).unwrap(), near.endpoint());
        let forwarder = Self { socket: socket.into(), open: Arc::new(Some(Vec::new()).into()) };
        let open = forwarder.open.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut open = open.lock().unwrap();
                let Some(open) = open.as_mut() else { return };
                let Ok(daemon) = UnixStream::connect(&target) else { continue };
                let (caller, daemon) = (Arc::new(caller), Arc::new(daemon));
                open.push(Arc::downgrade(&caller));
                copy(caller.clone(), daemon.clone());
                copy(daemon, caller);
            }
        });
        forwarder
    }
}

fn copy(from: Arc<UnixStream>, to: Arc<UnixStream>) {
    thread::spawn(move || {
        let _ = io::copy(&mut &*from, &mut &*to);
        to.shutdown(Shutdown::Both)
    });
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        let open = self.open.lock().unwrap().take();
        for stream in open.iter().flatten().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
        // Wakes the thread that accepts.
        let _ = UnixStream::connect(&self.socket);
        let _ = fs::remove_file(&self.socket);
    }
}
