//! What names a login: an MCP server's URL, and a label in the place of its fragment.

use std::fmt;

use bearerd_proto::{Error, ErrorCode, Result, tidy};
use url::Url;

use crate::http::safe_url;

const MAX_BYTES: usize = 4096;

/// A server's URL, with the label of a second login to it. Its text is the login's id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServerAddress {
    pub url: Url,
    label: Option<String>,
}

impl ServerAddress {
    /// `label` takes the place of any that `text` has.
    pub fn parse(text: &str, label: Option<&str>) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::setup("the server's address is longer than 4096 bytes"));
        }
        let mut url = safe_url(tidy(text)).map_err(|flaw| flaw.of("the server's address"))?;
        let label = label
            .or(url.fragment())
            .map(|label| tidy(label).to_lowercase())
            .filter(|label| !label.is_empty());
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if label.as_ref().is_some_and(|label| label.len() > 64 || !label.bytes().all(plain)) {
            return Err(Error::setup("a label is up to 64 letters, digits, `_`, `-` and `.`"));
        }
        url.set_fragment(None);
        Ok(Self { url, label })
    }

    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub fn unlabelled(&self) -> Self {
        Self { url: self.url.clone(), label: None }
    }

    /// For logs and `status`. Some servers take a key in the query, so that is left out.
    pub fn shown(&self) -> String {
        let mut shown = self.clone();
        shown.url.set_query(self.url.query().map(|_| "****"));
        shown.to_string()
    }

    /// The error that asks for this login. `reason` says why there is no token.
    pub fn login_required(&self, reason: &str) -> Error {
        Error::new(ErrorCode::LoginRequired, reason)
            .remedy(format!("run `{}`", self.login_command()))
    }

    /// The command that makes this login.
    pub fn login_command(&self) -> String {
        self.command("login")
    }

    /// The bearerd command `verb`, for this login.
    pub fn command(&self, verb: &str) -> String {
        let label = self.label.as_ref().map(|label| format!(" --as {label}"));
        format!("bearerd {verb} {}{}", self.unlabelled().shown(), label.unwrap_or_default())
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.url.as_str())?;
        self.label.iter().try_for_each(|label| write!(formatter, "#{label}"))
    }
}
