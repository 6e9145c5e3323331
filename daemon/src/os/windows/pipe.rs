//! The daemon's end of the named pipe. Its descriptor admits one SID, and names that SID as the
//! owner, which is what clients check.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Waker};

use bearerd_client::transport::user_sid;
use interprocess::os::windows::named_pipe::tokio::{DuplexPipeStream, PipeListener};
use interprocess::os::windows::named_pipe::{PipeListenerOptions, pipe_mode::Bytes};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use widestring::U16CString;

const BUFFER_BYTES: u32 = 4096;

pub struct Listener(PipeListener<Bytes, Bytes>);

impl Listener {
    /// Fails if the pipe exists, whoever made it.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let sid = user_sid()?;
        let descriptor = U16CString::from_str_truncate(format!("O:{sid}D:P(A;;GA;;;{sid})"));
        PipeListenerOptions::new()
            .path(path)
            .accept_remote(false)
            .input_buffer_size_hint(BUFFER_BYTES)
            .output_buffer_size_hint(BUFFER_BYTES)
            .security_descriptor(Some(SecurityDescriptor::deserialize(&descriptor)?))
            .create_tokio_duplex()
            .map(Self)
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        self.0.accept().await.map(Stream)
    }

    /// A pipe goes with its last handle.
    pub fn unlink(self) {}
}

/// A client's connection.
pub struct Stream(DuplexPipeStream<Bytes>);

impl Stream {
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).await
    }

    pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await
    }

    /// Sends a last line if that can be done without waiting.
    pub fn farewell(&mut self, line: &[u8]) {
        let _ = Pin::new(&mut self.0).poll_write(&mut Context::from_waker(Waker::noop()), line);
    }
}

impl Drop for Stream {
    /// Else interprocess keeps the pipe until its client has read everything, which may be never.
    fn drop(&mut self) {
        self.0.assume_flushed();
    }
}
