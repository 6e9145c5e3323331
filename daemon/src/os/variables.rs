//! Changing this process's own environment.

#![expect(unsafe_code)]

use std::env;

/// Sets or unsets a variable. Only `main` may call it, before the process has a second thread.
/// What cannot be a variable is left out.
pub fn set_variable_at_start(name: &str, value: Option<&str>) {
    if name.is_empty() || name.contains(['=', '\0']) || value.is_some_and(|it| it.contains('\0')) {
        return;
    }
    // SAFETY: no other thread exists that could read the environment meanwhile.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
}
