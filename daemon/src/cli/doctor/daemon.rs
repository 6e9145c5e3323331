//! The running daemon, its key holders and its accounts.

use bearerd_proto::{AccountState, AccountStatus, Error, ErrorCode, Status, is_server_url};

use super::{Finding, Scene, VERSION};
use crate::cli::status::mode_in_words;
use crate::control::presence;

pub fn check(scene: &Scene) -> Vec<Finding> {
    match &scene.daemon {
        None => vec![Finding::fine("none is running; the first caller starts one")],
        Some((pid, Err(error))) => vec![Finding::wrong(
            format!("pid {pid} has the lock, but gives no status ({error})"),
            "run `bearerd restart`",
        )],
        Some((_, Ok(status))) => {
            let warning = |text| Finding::failed(&Error::new(ErrorCode::StoreUnwritable, text));
            [version(status)].into_iter().chain(status.warnings.iter().map(warning)).collect()
        }
    }
}

fn version(Status { version, pid, mode, program, .. }: &Status) -> Finding {
    let mode = mode_in_words(*mode);
    let daemon = format!("bearerd {version}, pid {pid}, {mode}, from {program}");
    if version == VERSION {
        return Finding::fine(daemon);
    }
    Finding::wrong(
        format!("{daemon}, but this command is {VERSION}"),
        "run `bearerd restart` with the newer of the two",
    )
}

pub fn check_holders(scene: &Scene) -> Vec<Finding> {
    let finding = |pid| match scene.status() {
        None => Finding::fine(format!("pid {pid} keeps its keys for the next daemon")),
        Some(status) if status.holders.contains(&pid) => {
            Finding::fine(format!("pid {pid} lends its keys to the daemon"))
        }
        Some(_) => Finding::passing(
            format!("pid {pid} has keys, but is not connected to the daemon"),
            "if that lasts, end that process and run `bearerd start` with its keys",
        ),
    };
    presence::holders(&scene.paths).into_iter().map(|(_, pid)| finding(pid)).collect()
}

pub fn check_accounts(scene: &Scene) -> Vec<Finding> {
    let accounts = scene.status().into_iter().flat_map(|status| &status.accounts);
    accounts.filter(|account| !is_server_url(&account.id)).map(account).collect()
}

fn account(account: &AccountStatus) -> Finding {
    let finding = match (&account.last_error, account.state) {
        (Some(error), _) => Finding::failed(error),
        (None, AccountState::NoKeys) => {
            Finding::fine("on record, and waits for a program with its keys")
        }
        (None, AccountState::Ready) => Finding::fine("has a token"),
        (None, _) => Finding::fine("gets a token when asked"),
    };
    finding.about(&format!("{} ({})", account.names.join(","), account.id))
}

#[cfg(test)]
mod tests {
    use bearerd_proto::Paths;

    use super::super::Redaction;
    use super::*;

    #[test]
    fn a_daemon_of_another_version_is_a_problem() {
        let status = serde_json::json!({
            "version": "0.0.1", "pid": 7, "mode": "managed", "started_at": 0, "program": "bearerd",
            "endpoint": "", "warnings": [], "accounts": [],
        });
        let redaction = Redaction::new(&Paths::in_folder("/unused".as_ref()));
        let text = version(&serde_json::from_value(status).unwrap()).describe("daemon", &redaction);
        assert!(text.starts_with("WRONG") && text.contains("bearerd restart"), "{text}");
    }
}
