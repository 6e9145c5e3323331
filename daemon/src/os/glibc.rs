//! What glibc must be told. Elsewhere there is nothing to do.

/// Keeps a static program's look-ups to the sources that are linked in. `nsswitch.conf` may name
/// modules, such as `resolve` or `systemd`, and loading those of another glibc version can crash it.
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

/// Lets the allocator keep freed memory for the next large message, until [`release_freed_memory`].
/// Faulting it in again for each adds a fifth or more to the processor time of relaying it.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)]
    {
        #[expect(unsafe_code)]
        // SAFETY: it takes two numbers, and holds the allocator's lock.
        unsafe {
            libc::mallopt(setting, bytes);
        }
    }
}

/// Gives the system every free page, also those between blocks that are in use.
pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: it takes a number, and holds the allocator's lock.
    unsafe {
        libc::malloc_trim(0);
    }
}
