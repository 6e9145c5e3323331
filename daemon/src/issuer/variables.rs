//! The names of an account's environment variables.

/// The names of the variables that make an account. Each may take a suffix.
#[derive(Clone)]
pub struct Variables {
    pub key: String,
    pub secret: String,
    pub market: String,
    pub origin: String,
}

impl Variables {
    /// `PREFIX_KEY`, `PREFIX_SECRET`, `PREFIX_MARKET` and `PREFIX_BASE_URL`.
    pub fn usual(prefix: &str, key: &str, secret: &str) -> Self {
        let [key, secret, market, origin] =
            [key, secret, "MARKET", "BASE_URL"].map(|name| format!("{prefix}_{name}"));
        Self { key, secret, market, origin }
    }

    /// Those of the account that `suffix`, such as `_FUTURES`, makes.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let [key, secret, market, origin] = [&self.key, &self.secret, &self.market, &self.origin]
            .map(|name| format!("{name}{suffix}"));
        Self { key, secret, market, origin }
    }
}
