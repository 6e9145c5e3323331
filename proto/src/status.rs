//! The reply to `status`. Keys and tokens appear in it only masked.

use serde::{Deserialize, Serialize};

use crate::Error;

/// The daemon and its accounts. Times are Unix seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// The daemon's release.
    pub version: String,
    /// Its process id.
    pub pid: u32,
    /// How it was started.
    pub mode: Mode,
    /// When it was started.
    pub started_at: i64,
    /// What its clock shows, which all times here go by. An older daemon does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now: Option<i64>,
    /// Its executable.
    pub program: String,
    /// Its socket or pipe.
    pub endpoint: String,
    /// The process ids of its key holders.
    #[serde(default)]
    pub holders: Vec<u32>,
    /// Trouble that belongs to no one account.
    pub warnings: Vec<String>,
    /// The same trouble as errors, with their fields. An older daemon sends only `warnings`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Error>,
    /// Why the call log cannot be written, for as long as that lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_log_failure: Option<String>,
    /// Every account that is held or on record.
    pub accounts: Vec<AccountStatus>,
}

/// How a daemon was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// By a client or `bearerd start`.
    OnDemand,
    /// By `bearerd serve`, in a terminal or under a service manager.
    Managed,
}

/// One account.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccountStatus {
    /// Its id.
    pub id: String,
    /// The names that it goes by.
    pub names: Vec<String>,
    /// Its label: `real` or `virtual`.
    pub market: Option<String>,
    /// Where its tokens come from.
    pub origin: String,
    /// The app key, masked.
    pub key: Option<String>,
    /// What a caller would meet now.
    pub state: AccountState,
    /// Whether it is a login whose token the user pasted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pasted: bool,
    /// The current token, masked.
    pub token: Option<String>,
    /// When the current token stops being served.
    pub expires_at: Option<i64>,
    /// When the daemon will next go to the issuer unasked.
    pub renews_at: Option<i64>,
    /// Tokens got from the issuer since the daemon started.
    pub issuances: u64,
    /// Tokens handed to callers since the daemon started.
    pub fetches: u64,
    /// Its call budget, once someone has asked for a turn.
    #[serde(default)]
    pub calls: Option<Calls>,
    /// The latest failure that still matters.
    pub last_error: Option<Error>,
    /// The programs that use it now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<ProgramStatus>,
}

/// A program that uses an account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProgramStatus {
    /// The name of its file. It is outside text.
    pub name: String,
    /// Its process id, unless the daemon cannot see that, as through a tunnel.
    pub pid: Option<u32>,
    /// Whether it runs under `bearerd run --read-only`.
    pub read_only: bool,
}

/// Turns that were asked for since the daemon started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// Those that were granted.
    pub granted: u64,
    /// Those of them that had to wait.
    pub waited: u64,
    /// Those that did not come in time.
    pub refused: u64,
    /// Calls that had their turn, and that the issuer was reported to refuse as too fast.
    #[serde(default)]
    pub too_fast: u64,
}

/// What a caller of an account would meet now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccountState {
    /// A token is served at once.
    Ready,
    /// There is no token. The next caller gets one issued.
    Idle,
    /// A token is on its way.
    Issuing,
    /// The last attempt failed, and the next is not due yet.
    CoolingDown,
    /// New tokens keep being refused, as when another program issues with the same key, and the
    /// next issuance is not due yet.
    Contested,
    /// The issuer refused the keys.
    Refused,
    /// The account is on record, but the daemon lacks its keys.
    NoKeys,
    /// A person must log in.
    LoggedOut,
    /// A login waits for the user's consent.
    LoggingIn,
    /// What is stored of a login cannot be read.
    Unreadable,
    /// A state from a newer daemon.
    #[default]
    #[serde(other)]
    Unknown,
}
