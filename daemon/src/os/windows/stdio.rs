//! Standard input and output, for the event loop.

use tokio::io::{AsyncRead, AsyncWrite};

/// Anonymous pipes cannot be polled, so a thread reads.
pub fn stdin() -> Box<dyn AsyncRead + Unpin> {
    Box::new(tokio::io::stdin())
}

pub fn stdout() -> Box<dyn AsyncWrite + Unpin> {
    Box::new(tokio::io::stdout())
}

/// Never returns: only a write tells that nobody reads an anonymous pipe.
pub async fn stdout_closed() {
    std::future::pending().await
}
