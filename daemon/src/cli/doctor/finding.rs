//! What a check found. A problem cannot be made without its fix.

use bearerd_proto::{Error, ErrorCode, Result};

use super::redaction::Redaction;
use crate::cli::output;

const VERDICT_WIDTH: usize = 7;
const TOPIC_WIDTH: usize = 11;

pub struct Finding {
    fact: String,
    verdict: Verdict,
}

enum Verdict {
    Fine,
    /// Doctor cannot see it without starting something. It has the way to find out.
    Unchecked(String),
    /// Its code decides the exit code.
    Problem {
        code: ErrorCode,
        fix: String,
    },
}

impl Finding {
    pub fn fine(fact: impl Into<String>) -> Self {
        Self { fact: fact.into(), verdict: Verdict::Fine }
    }

    pub fn unchecked(fact: impl Into<String>, how: impl Into<String>) -> Self {
        Self { fact: fact.into(), verdict: Verdict::Unchecked(how.into()) }
    }

    /// A problem that stays until the user acts.
    pub fn wrong(fact: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::problem(ErrorCode::BadSetup, fact.into(), fix.into())
    }

    /// A problem that may pass by itself.
    pub fn passing(fact: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::problem(ErrorCode::IssuerUnavailable, fact.into(), fix.into())
    }

    /// An error as a problem. One with no remedy of its own gets the usual one for its code.
    pub fn failed(error: &Error) -> Self {
        let fix = match error.code {
            code if output::may_pass(code) => "try again later",
            ErrorCode::StoreUnreadable | ErrorCode::StoreUnwritable => {
                "check the store and its disk, then run `bearerd restart`"
            }
            _ => "correct that, then run `bearerd restart`",
        };
        let (cause, fix) = (error.cause(), error.remedy.as_deref().unwrap_or(fix));
        let wait = error.retry_after.map(|seconds| format!(" (next attempt in {seconds} s)"));
        Self::problem(error.code, format!("{cause}{}", wait.unwrap_or_default()), fix.into())
    }

    /// The same, said of `subject`.
    pub fn about(self, subject: &str) -> Self {
        Self { fact: format!("{subject}: {}", self.fact), ..self }
    }

    fn problem(code: ErrorCode, fact: String, fix: String) -> Self {
        Self { fact, verdict: Verdict::Problem { code, fix } }
    }

    pub fn describe(&self, topic: &str, redaction: &Redaction) -> String {
        let line = |verdict: &str, topic: &str, text: &str| {
            format!("{verdict:VERDICT_WIDTH$}{topic:TOPIC_WIDTH$}{}", redaction.apply(text))
        };
        let (verdict, advice) = match &self.verdict {
            Verdict::Fine => return line("ok", topic, &self.fact),
            Verdict::Unchecked(how) => ("?", format!("to check: {how}")),
            Verdict::Problem { fix, .. } => ("WRONG", format!("fix: {fix}")),
        };
        [line(verdict, topic, &self.fact), line("", "", &advice)].join("\n")
    }
}

/// "Try later" only if every problem may pass by itself.
pub fn conclude(findings: &[Finding]) -> Result<()> {
    let (mut problems, mut all_checked) = (Vec::new(), true);
    for finding in findings {
        match finding.verdict {
            Verdict::Fine => {}
            Verdict::Unchecked(_) => all_checked = false,
            Verdict::Problem { code, .. } => problems.push(code),
        }
    }
    let message = match problems.len() {
        0 if all_checked => return output::line("\nNothing is wrong."),
        0 => return output::line("\nNo problem was found, but what is marked ? was not checked."),
        1 => "1 problem, with its fix under it".into(),
        count => format!("{count} problems, each with its fix under it"),
    };
    let passing = problems.into_iter().all(output::may_pass);
    Err(Error::new(
        if passing { ErrorCode::IssuerUnavailable } else { ErrorCode::BadSetup },
        message,
    ))
}
