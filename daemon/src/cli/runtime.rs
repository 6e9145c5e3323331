//! The event loop of a command.

use bearerd_proto::{Error, Result};

/// Runs `work` on this thread, where its tasks may share state without locks.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(tokio::runtime::LocalOptions::default())
        .map_err(|error| Error::setup(format!("cannot start the event loop: {error}")))?;
    let outcome = runtime.block_on(work);
    // A name look-up or a read of stdin that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
