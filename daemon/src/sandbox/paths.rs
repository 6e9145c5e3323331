//! The paths that the sandbox serves.

/// Issues a token.
pub const TOKEN_PATH: &str = "/oauth2/token";
/// Ends a token.
pub const REVOKE_PATH: &str = "/oauth2/revoke";
/// A quote, with `tr_cd: t1102`, or a history of prices, with `t1305`.
pub const QUOTE_PATH: &str = "/stock/market-data";
/// An order, with `tr_cd: CSPAT00601`.
pub const ORDER_PATH: &str = "/stock/order";
/// A balance, with `tr_cd: t0424`, a deposit, with `CSPAQ12200`, or returns, with `FOCCQ33600`.
pub const ACCOUNT_PATH: &str = "/stock/accno";
/// The websocket.
pub const WEBSOCKET_PATH: &str = "/websocket";
/// The [`Counts`](crate::sandbox::Counts) as JSON. The real LS has no such page.
pub const STATS_PATH: &str = "/stats";
