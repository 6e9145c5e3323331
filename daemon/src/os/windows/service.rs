//! The Task Scheduler passes nothing to the process that it starts, and waits for nothing.

use std::fs::Metadata;
use std::io;
use std::path::Path;

pub use bearerd_client::transport::user_sid as user_id;

use super::pipe::Listener;

/// No pipe is ever inherited.
pub enum Inherited {}

pub fn inherited_socket(_: &Path) -> io::Result<Option<Inherited>> {
    Ok(None)
}

impl Listener {
    pub fn adopt(inherited: Inherited) -> io::Result<Self> {
        match inherited {}
    }
}

pub fn notify_ready() -> io::Result<()> {
    Ok(())
}

/// Files are private by the ACL that they inherit from the user's profile.
pub fn is_private(_: &Metadata) -> bool {
    true
}
