//! What a read-only run says of a call that it blocks.

use bearerd_proto::{CallKind, printable};
use hyper::http::request::Parts;

use super::account::Account;
use super::call;
use crate::issuer::lane;

const GIVE_UP: &str =
    "Do not retry, and do not try another call. Tell the user that only they can allow it.";
const ALLOW_ALL: &str = "to allow it, run the program without `--read-only`";

/// Tells the user and the call log, and gives the words for the program.
pub fn block_call(account: &Account, head: &Parts, name: &str, kind: CallKind) -> String {
    let shown = |text: &str| printable(call::shown_name(text, account, head));
    let request = shown(&lane::shortened(format!("{} {}", head.method, head.uri.path())));
    let (by_name, name) = (account.api.kind_of_name(name, &account.added_reads), shown(name));
    let whole = if name == request { request.clone() } else { format!("{request} {name}") };
    let whole = whole.trim_end();
    account.begin_record(if name.is_empty() { &request } else { &name }, kind).blocked();
    match (kind, by_name) {
        (_, CallKind::Order) => tell(account, &format!("{name} is an order"), ALLOW_ALL, GIVE_UP),
        (CallKind::Order, _) => {
            tell(account, &format!("`{whole}` may be an order"), ALLOW_ALL, GIVE_UP)
        }
        (_, CallKind::Read) => {
            let cause =
                format!("`{whole}` names a read, but not with its own method and path alone");
            let remedy = "send it exactly as the broker's documents have it";
            tell(account, &cause, remedy, "Send it exactly as the broker's documents have it.")
        }
        _ => {
            let issuer = &account.identity.issuer;
            let remedy =
                format!("if it only reads, add that to `{issuer}` under [reads] in config.toml");
            tell(account, &format!("`{whole}` is not known to be a read"), &remedy, GIVE_UP)
        }
    }
}

/// The same for a handshake or a message, at a site that may have no account.
pub fn block_websocket(account: Option<&Account>, what: &str) -> String {
    let what = printable(&lane::shortened(what.into()));
    let cause = format!("{what} is not known to be a read");
    let Some(account) = account else { return for_program(&cause, GIVE_UP) };
    account.begin_record(&what, CallKind::Other).blocked();
    tell(account, &cause, ALLOW_ALL, GIVE_UP)
}

/// Tells the user of a call to a login's origin, and gives the words for the program.
pub fn block_at_login(call: &str, warn: impl FnOnce(&str)) -> String {
    let cause = format!("`{}` is no plain GET or HEAD", printable(call));
    warn(&for_user(&cause, ALLOW_ALL));
    for_program(&cause, GIVE_UP)
}

fn tell(account: &Account, cause: &str, remedy: &str, advice_to_model: &str) -> String {
    account.warn(&for_user(cause, remedy));
    for_program(cause, advice_to_model)
}

fn for_user(cause: &str, remedy: &str) -> String {
    format!("blocked by `--read-only`, since {cause}; {remedy}")
}

fn for_program(cause: &str, advice_to_model: &str) -> String {
    format!(
        "Blocked by bearerd: this program has read-only access, and {cause}. Nothing was sent. \
         {advice_to_model}"
    )
}
