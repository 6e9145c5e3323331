//! The flags of mcp-remote 0.18.3, and what takes the place of each.

#[derive(Clone, Copy)]
pub enum Counterpart {
    /// These keys of the server's entry in `config.toml`.
    Setting(&'static str),
    /// The flag can be dropped, for this reason.
    Needless(&'static str),
    /// The flag's effect cannot be had. This says what comes closest.
    Missing(&'static str),
}

use Counterpart::{Missing, Needless, Setting};

const TIMEOUTS: Counterpart = Needless("bearerd has its own timeouts");
const HEADERS: Counterpart =
    Setting("`headers` or `header_variables` (a token goes to `bearerd login URL --with-token`)");
const COMMAND: Counterpart = Missing("pipe the token to `bearerd login URL --with-token`");

/// Each flag, whether a value follows it, and its counterpart.
const FLAGS: [(&str, bool, Counterpart); 36] = [
    ("--allow-http", false, Setting("`allow_http = true`")),
    ("--auth-success-url", true, Needless("bearerd shows its own page after a login")),
    ("--auth-timeout", true, TIMEOUTS),
    ("--authorization-server", true, Setting("`issuer`")),
    ("--authorize-param", true, Setting("`authorize_parameters`")),
    ("--bind-host", true, Missing("on another machine, use `bearerd login URL --no-browser`")),
    ("--body-timeout", true, TIMEOUTS),
    ("--callback-path", true, Setting("`redirect_path`")),
    ("--client-credentials", false, Setting("`machine = true`")),
    ("--client-metadata-url", true, Setting("`client_metadata_url`")),
    ("--connect-timeout", true, TIMEOUTS),
    ("--debug", false, Needless("set BEARERD_LOG=debug")),
    ("--device-code", false, Needless("run `bearerd login URL --no-browser`")),
    ("--disable-cookies", false, Missing("bearerd keeps a server's cookies, in memory")),
    ("--disable-resource-parameter", false, Setting("`resource = false`")),
    ("--enable-proxy", false, Needless("HTTPS_PROXY always applies")),
    ("--header", true, HEADERS),
    ("--header-command", true, COMMAND),
    ("--header-command-timeout", true, COMMAND),
    ("--header-file", true, HEADERS),
    ("--headers-timeout", true, TIMEOUTS),
    ("--host", true, Setting("`redirect_host`")),
    ("--ignore-tool", true, Setting("`hide_tools`")),
    ("--ipv4", false, Needless("bearerd falls back to IPv4 by itself")),
    ("--keep-alive", false, Needless("bearerd opens a lost session again")),
    ("--no-oauth", false, Needless("a pasted token never leads to a browser")),
    ("--ping-interval", true, Needless("bearerd opens a lost session again")),
    ("--protocol", true, Needless("bearerd finds the protocol's version out")),
    ("--resource", true, Setting("`resource`")),
    ("--silent", false, Needless("bearerd prints only what needs you")),
    ("--skip-issuer-metadata-validation", false, Missing("set `issuer` to the one that is right")),
    ("--static-oauth-client-info", true, Setting("`client_id` and `client_secret_variable`")),
    ("--static-oauth-client-metadata", true, Setting("`scopes` and `client_name`")),
    ("--token-endpoint", true, Setting("`token_endpoint`")),
    ("--transport", true, Needless("bearerd finds the transport out")),
    ("--use-id-token", false, Missing("bearerd sends only access tokens")),
];

/// Whether a value follows `flag`, and its counterpart.
pub fn find(flag: &str) -> Option<(bool, Counterpart)> {
    let row = FLAGS.iter().find(|(name, ..)| *name == flag);
    row.map(|&(_, takes_value, counterpart)| (takes_value, counterpart))
}

/// What to do in the place of `flag`, if it is one of mcp-remote's.
pub fn advice(flag: &str) -> Option<String> {
    Some(match find(flag)?.1 {
        Setting(keys) => format!("set {keys} in the server's entry in config.toml"),
        Needless(why) => format!("drop it: {why}"),
        Missing(closest) => format!("it has no counterpart: {closest}"),
    })
}
