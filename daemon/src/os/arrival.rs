//! When data came in on a connection, which a process that was stopped or stalled cannot tell itself.

use std::time::Duration;

use tokio::net::TcpStream;

/// A look at a stream that another owns. It means nothing once that is closed.
#[derive(Clone, Copy)]
pub struct Arrivals(#[cfg(target_os = "linux")] std::os::fd::RawFd);

#[cfg(target_os = "linux")]
impl Arrivals {
    pub fn on(stream: &TcpStream) -> Self {
        Self(std::os::fd::AsRawFd::as_raw_fd(stream))
    }

    /// How long ago the kernel took in the latest data.
    #[expect(unsafe_code, reason = "no crate in use wraps TCP_INFO")]
    pub fn since_last(self) -> Duration {
        let mut length = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: zeroes are a valid `tcp_info`. The call writes `length` bytes of it at most, and
        // none if it fails.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let place = (&raw mut info).cast();
            libc::getsockopt(self.0, libc::IPPROTO_TCP, libc::TCP_INFO, place, &raw mut length);
            info
        };
        Duration::from_millis(info.tcpi_last_data_recv.into())
    }
}

/// Only Linux tells.
#[cfg(not(target_os = "linux"))]
impl Arrivals {
    pub fn on(_: &TcpStream) -> Self {
        Self()
    }

    pub fn since_last(self) -> Duration {
        Duration::ZERO
    }
}
