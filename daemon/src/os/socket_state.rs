//! What the kernel knows of a TCP connection. A process that was stopped or stalled cannot tell
//! otherwise how old a request is, or whether its sender has left.

use std::time::Duration;

use tokio::net::TcpStream;

/// The descriptor of a stream that is owned elsewhere. It must not be used once that is closed.
#[derive(Clone, Copy)]
pub struct SocketState(#[cfg(target_os = "linux")] std::os::fd::RawFd);

#[cfg(target_os = "linux")]
impl SocketState {
    pub fn of(stream: &TcpStream) -> Self {
        Self(std::os::fd::AsRawFd::as_raw_fd(stream))
    }

    /// How long ago the kernel took in the latest data.
    pub fn since_last_data(self) -> Option<Duration> {
        self.info().map(|info| Duration::from_millis(info.tcpi_last_data_recv.into()))
    }

    /// Whether the peer is known to have closed it, even behind data that is still unread.
    pub fn is_closed_by_peer(self) -> bool {
        const ESTABLISHED: u8 = 1;
        self.info().is_some_and(|info| info.tcpi_state != ESTABLISHED)
    }

    #[expect(unsafe_code, reason = "no crate in use wraps TCP_INFO")]
    fn info(self) -> Option<libc::tcp_info> {
        let mut length = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: zeroes are a valid `tcp_info`. The call writes `length` bytes of it at most, and
        // none if it fails.
        unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let place = (&raw mut info).cast();
            let failed =
                libc::getsockopt(self.0, libc::IPPROTO_TCP, libc::TCP_INFO, place, &raw mut length);
            (failed == 0).then_some(info)
        }
    }
}

/// Only Linux has `TCP_INFO`.
#[cfg(not(target_os = "linux"))]
impl SocketState {
    pub fn of(_: &TcpStream) -> Self {
        Self()
    }

    pub fn since_last_data(self) -> Option<Duration> {
        None
    }

    pub fn is_closed_by_peer(self) -> bool {
        false
    }
}
