//! What the state of an account or a login means for a caller.

use bearerd_proto::{AccountState, AccountStatus, Error, ErrorCode, Result, is_server_url};

use super::finding::Finding;

pub const HAS_PASTED_TOKEN: &str = "has a pasted token";

/// Fails with what a caller would get now, or once the current token has ended.
// The enum is open to later states, so the compiler cannot insist on an arm for each. Clippy can.
#[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
pub fn judge(account: &AccountStatus) -> Result<Finding> {
    use ErrorCode::{
        BadCredentials, BadSetup, IssuerUnavailable, LoginRequired, RateLimited, StoreUnreadable,
    };

    account.last_error.clone().map_or(Ok(()), Err)?;
    let failure = |code, cause, remedy| Err(Error::new(code, cause).remedy(remedy));
    match account.state {
        AccountState::Ready if account.pasted => Ok(Finding::fine(HAS_PASTED_TOKEN)),
        AccountState::Ready if is_server_url(&account.id) => Ok(Finding::fine("is logged in")),
        AccountState::Ready => Ok(Finding::fine("has a token")),
        AccountState::Idle if is_server_url(&account.id) => {
            Ok(Finding::fine("gets a token when asked"))
        }
        AccountState::Idle => Ok(untried(&account.id)),
        AccountState::Issuing => Ok(Finding::fine("a token is on its way")),
        AccountState::CoolingDown => {
            failure(IssuerUnavailable, "no token can be issued yet", "try again in a minute")
        }
        AccountState::Contested => failure(
            RateLimited,
            "its tokens keep being refused",
            "stop the other program that issues with this key",
        ),
        AccountState::Refused => failure(
            BadCredentials,
            "the issuer refused its keys",
            "correct them, and run `bearerd start`",
        ),
        AccountState::NoKeys => Err(no_keys(&account.id)),
        AccountState::LoggedOut => {
            failure(LoginRequired, "is logged out", "run `bearerd login URL`")
        }
        AccountState::LoggingIn => failure(
            LoginRequired,
            "waits for your consent",
            "give it in the browser, or run `bearerd login URL`",
        ),
        AccountState::Unreadable => failure(
            StoreUnreadable,
            "what is stored of it cannot be read",
            "run `bearerd logout URL` and log in again",
        ),
        AccountState::Unknown | _ => failure(
            BadSetup,
            "is in a state that this version does not know",
            "run doctor with the daemon's version",
        ),
    }
}

pub fn no_keys(id: &str) -> Error {
    let cause = "is on record, but no daemon has its keys";
    Error::new(ErrorCode::UnknownAccount, cause).remedy(format!(
        "run `bearerd start` where they are set, or drop it with `bearerd forget {id}`"
    ))
}

/// Only a daemon weighs the stored waits and expiries against the clock.
pub fn needs_daemon() -> Finding {
    Finding::unchecked(
        "no daemon runs, and what is stored shows no failure",
        "run `bearerd start`, then `bearerd doctor` again",
    )
}

/// Only a request for a token shows that the secret is right, and that its holder answers.
pub fn untried(account: &str) -> Finding {
    Finding::unchecked(
        "has no token, and doctor asks for none",
        format!("run `bearerd token {account}`"),
    )
}
