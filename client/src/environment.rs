//! Noticing that the process's variables have changed since the command was run with them.

use std::env;
use std::ffi::OsString;

use crate::transport;

/// Variables as they were. It has no `Debug`, since they may hold secrets.
pub(crate) enum Snapshot {
    Whole(Vec<(OsString, OsString)>),
    Some(Vec<(String, Option<OsString>)>),
}

impl Snapshot {
    pub fn take() -> Self {
        Self::Whole(env::vars_os().collect())
    }

    /// Only `names`, if the command could list those that matter: they are quicker to compare.
    pub fn narrowed(self, names: Option<Vec<String>>) -> Self {
        let Some(names) = names else { return self };
        let with_value = |name: String| {
            let value = env::var_os(&name);
            (name, value)
        };
        let narrow = Self::Some(names.into_iter().map(with_value).collect());
        // Otherwise the values just read are not those that the command saw.
        if self.is_current() { narrow } else { self }
    }

    pub fn is_current(&self) -> bool {
        match self {
            Self::Whole(all) => {
                transport::is_environment(all) || *all == Vec::from_iter(env::vars_os())
            }
            Self::Some(some) => some.iter().all(|(name, value)| env::var_os(name) == *value),
        }
    }
}
