//! What names a login: an MCP server's URL, and a label in the place of its fragment.

use std::fmt;

use bearerd_proto::{Error, ErrorCode, Paths, Result, mask, tidy};
use url::Url;

use crate::http::{self, UnsafeUrl};

const MAX_BYTES: usize = 4096;
const MAX_SIMILAR: usize = 3;
const SHORTEST_KEY: usize = 16;

/// A server's URL, with the label of a second login to it. Its text is the login's id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServerAddress {
    pub url: Url,
    label: Option<String>,
}

impl ServerAddress {
    /// `label` takes the place of any that `text` has. Before the address is used, it must pass
    /// [`check_transport`](Self::check_transport).
    pub fn parse(text: &str, label: Option<&str>) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::setup("the server's address is longer than 4096 bytes"));
        }
        let mut url = http::web_url(tidy(text)).map_err(|flaw| flaw.of("the server's address"))?;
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

    /// Whether the server can be used only with `allow_http`.
    pub fn is_plain_http(&self) -> bool {
        http::is_plain_http(&self.url)
    }

    /// Fails if tokens would cross a network unencrypted, and the server's entry does not allow that.
    pub fn check_transport(&self, allow_http: bool) -> Result<()> {
        if allow_http || !self.is_plain_http() {
            return Ok(());
        }
        let path = Paths::from_env().map(|paths| paths.config().display().to_string());
        let (path, entry) = (path.unwrap_or("config.toml".into()), self.unlabelled().shown());
        let own = if self.label.is_some() { ", or under this label's own entry" } else { "" };
        let whole = if entry.contains("****") { ", with the whole URL," } else { "" };
        Err(Error::setup(
            "the server's address is plain http, which others on the network can read",
        )
        .remedy(format!(
            "use https, or if you trust the network, put `allow_http = true` under \
                 `[server.\"{entry}\"]`{whole} in {path}{own}"
        )))
    }

    /// Reads a URL that this login's secrets may be sent to. `allow_http` covers the server's own
    /// host, at any port, and no other.
    pub fn safe_url(&self, text: &str, allow_http: bool) -> Result<Url, UnsafeUrl> {
        match http::web_url(text)? {
            url if allow_http && url.host() == self.url.host() => Ok(url),
            _ => http::safe_url(text),
        }
    }

    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub fn unlabelled(&self) -> Self {
        Self { url: self.url.clone(), label: None }
    }

    /// For messages, logs and `status`. Some servers take a key in the query or in the path, so
    /// those are masked.
    pub fn shown(&self) -> String {
        let mut shown = self.clone();
        shown.url.set_path(&without_keys(self.url.path()));
        shown.url.set_query(self.url.query().map(|_| "****"));
        shown.to_string()
    }

    /// Whether it was copied from what [`shown`](Self::shown) gave for another address.
    pub fn is_masked(&self) -> bool {
        self.url.as_str().contains("****")
    }

    /// The error for a masked address, where that does not tell which login is meant.
    pub fn not_whole(code: ErrorCode) -> Error {
        Error::new(code, "`****` stands for a key that is not shown").remedy("give the whole URL")
    }

    /// The error that asks for this login. `reason` says why there is no token. Some hosts hide
    /// URLs in errors, so it also gives the command that needs none.
    pub fn login_required(&self, reason: &str) -> Error {
        Error::new(ErrorCode::LoginRequired, reason)
            .remedy(format!("run `{}`, or just `bearerd login`", self.login_command()))
    }

    /// [`login_required`](Self::login_required), naming those of `logins` that may have been meant.
    pub fn never_logged_in(&self, reason: &str, logins: &[String]) -> Error {
        let similar = self.similar_among(logins).map(|note| format!(" ({note})"));
        self.login_required(&format!("{reason}{}", similar.unwrap_or_default()))
    }

    /// A note on the other logins at this host whose URLs are easily taken for this one.
    pub fn similar_among(&self, logins: &[String]) -> Option<String> {
        let stem = |address: &Self| {
            let path = address.url.path().to_lowercase();
            let path = path.trim_end_matches('/');
            let path = path.strip_suffix("/mcp").or(path.strip_suffix("/sse")).unwrap_or(path);
            (address.url.host_str().map(String::from), address.url.port(), path.to_owned())
        };
        let logins = logins.iter().flat_map(|login| Self::parse(login, None));
        let similar: Vec<_> = logins
            .filter(|it| it != self && stem(it) == stem(self))
            .map(|it| it.arguments())
            .collect();
        let listed = similar.iter().take(MAX_SIMILAR).cloned().collect::<Vec<_>>().join(" and ");
        (!similar.is_empty())
            .then(|| format!("there is a login to {listed}, which counts only if written just so"))
    }

    /// The error that asks for another pasted token.
    pub fn paste_required(&self, reason: &str) -> Error {
        Error::new(ErrorCode::LoginRequired, reason).remedy(format!(
            "paste a new one with `{} --with-token` (`bearerd login` shows this command again)",
            self.login_command()
        ))
    }

    pub fn pasted_token_refused(&self) -> Error {
        self.paste_required("the server has refused the pasted token")
    }

    /// The command that makes this login.
    pub fn login_command(&self) -> String {
        self.command("login")
    }

    /// The bearerd command `verb`, for this login.
    pub fn command(&self, verb: &str) -> String {
        format!("bearerd {verb} {}", self.arguments())
    }

    fn arguments(&self) -> String {
        let label = self.label.as_ref().map(|label| format!(" --as {label}"));
        format!("{}{}", self.unlabelled().shown(), label.unwrap_or_default())
    }
}

/// Masks each long segment that is not made of words such as `Server`, `v2` or `2027`.
fn without_keys(path: &str) -> String {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        let tail = letters.strip_prefix(|it: char| it.is_ascii_uppercase()).unwrap_or(letters);
        word.len() < SHORTEST_KEY
            && word.len() - letters.len() <= 4
            && tail.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    let shown = |segment: &str| {
        let is_plain = segment.len() < SHORTEST_KEY || segment.split(['-', '_', '.']).all(is_word);
        if is_plain { segment.into() } else { mask(segment) }
    };
    path.split('/').map(shown).collect::<Vec<_>>().join("/")
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.url.as_str())?;
        self.label.iter().try_for_each(|label| write!(formatter, "#{label}"))
    }
}
