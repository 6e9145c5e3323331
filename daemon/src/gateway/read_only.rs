//! What a read-only run says of a call that it blocks.

use bearerd_proto::{CallKind, printable};

use super::account::Account;

/// Tells the user and the call log, and gives the words for the program.
pub fn block(account: &Account, call: &str, kind: CallKind) -> String {
    account.begin_record(call, kind).blocked();
    account.warn(&for_user(call, kind, &account.identity.issuer));
    for_program(call, kind)
}

/// For the model behind the program, which must pass this on and not look for another way.
pub fn for_program(call: &str, kind: CallKind) -> String {
    format!(
        "Blocked by bearerd: this program has read-only access, and {}. Nothing was sent to the \
         broker. Do not retry, and do not try another call. Tell the user that only they can allow it.",
        cause(call, kind)
    )
}

fn for_user(call: &str, kind: CallKind, issuer: &str) -> String {
    let remedy = match kind {
        CallKind::Order => "to allow orders, run it without `--read-only`".into(),
        _ => format!("if it only reads, add it to `{issuer}` under [reads] in config.toml"),
    };
    format!("blocked by `--read-only`, since {}; {remedy}", cause(call, kind))
}

fn cause(call: &str, kind: CallKind) -> String {
    let call = if call.is_empty() { "a call with no name".into() } else { printable(call) };
    match kind {
        CallKind::Order => format!("{call} is an order"),
        _ => format!("{call} is not known to be a read"),
    }
}
