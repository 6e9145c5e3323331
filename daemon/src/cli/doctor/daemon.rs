//! The running daemon and its key holders.

use bearerd_proto::{Error, Status};

use super::finding::Finding;
use super::observed::Observed;
use crate::cli::status::{mode_in_words, problems};
use crate::lifecycle::locks;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn check(observed: &Observed) -> Vec<Finding> {
    match &observed.daemon {
        None => vec![Finding::fine("none is running; the first caller starts one")],
        Some((None, Err(error))) => vec![Finding::failed(error)],
        Some((Some(pid), Err(error))) => vec![Finding::wrong(
            format!("pid {pid} has the lock, but gives no status ({error})"),
            "run `bearerd restart`",
        )],
        Some((_, Ok(status))) => {
            // Other checks report these.
            let mut known = observed.environment.config.mistakes();
            known.extend(observed.stored.trouble.clone());
            let is_new = |problem: &&Error| known.iter().all(|it| it.message != problem.message);
            let problems = problems(status);
            let findings = problems.iter().filter(is_new).map(Finding::failed);
            [version(status)].into_iter().chain(findings).collect()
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

pub fn check_holders(observed: &Observed) -> Vec<Finding> {
    let finding = |pid| match observed.status() {
        None => Finding::fine(format!("pid {pid} keeps its keys for the next daemon")),
        Some(status) if status.holders.contains(&pid) => {
            Finding::fine(format!("pid {pid} lends its keys to the daemon"))
        }
        Some(_) => Finding::passing(
            format!("pid {pid} has keys, but is not connected to the daemon"),
            "if that lasts, end that process and run `bearerd start` with its keys",
        ),
    };
    locks::holders(&observed.paths).into_iter().map(|(_, pid)| finding(pid)).collect()
}

#[cfg(test)]
mod tests {
    use bearerd_proto::Paths;

    use super::super::redaction::Redaction;
    use super::*;

    #[test]
    fn a_daemon_of_another_version_is_a_problem() {
        let status = serde_json::json!({
            "version": "0.0.1", "pid": 7, "mode": "managed", "started_at": 0, "program": "bearerd",
            "endpoint": "", "warnings": [], "accounts": [],
        });
        let redaction = Redaction::new(&Paths::in_folder("/unused".as_ref()), []);
        let text = version(&serde_json::from_value(status).unwrap()).describe("daemon", &redaction);
        assert!(text.starts_with("WRONG") && text.contains("bearerd restart"), "{text}");
    }
}
