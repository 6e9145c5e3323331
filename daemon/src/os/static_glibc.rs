//! What a statically linked glibc needs. Elsewhere there is nothing to do.

/// Keeps look-ups to the sources that are linked in. `nsswitch.conf` may name modules, such as
/// `resolve` or `systemd`, and loading those of another glibc version can crash a static program.
///
/// Call it before the first look-up or thread.
pub fn avoid_nss_modules() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "no crate wraps this call from <nss.h>")]
    {
        use std::ffi::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both strings end in NUL, and live as long as the program.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}
