//! Standard input and output, for the event loop.

use std::os::windows::io::AsRawHandle;

use tokio::io::{AsyncRead, AsyncWrite};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};

/// Anonymous pipes cannot be polled, so a thread reads.
pub fn stdin() -> Box<dyn AsyncRead + Unpin> {
    Box::new(tokio::io::stdin())
}

pub fn stdout() -> Box<dyn AsyncWrite + Unpin> {
    Box::new(tokio::io::stdout())
}

/// Whether another program writes our stdin.
#[expect(unsafe_code)]
pub fn stdin_is_pipe() -> bool {
    // SAFETY: it only looks at the handle, and takes an invalid one too.
    unsafe { GetFileType(std::io::stdin().as_raw_handle()) == FILE_TYPE_PIPE }
}

/// Never returns: only a write tells that nobody reads an anonymous pipe.
pub async fn stdout_closed() {
    std::future::pending().await
}
