//! What a check found. A problem cannot be made without its fix.

use bearerd_proto::{Error, ErrorCode, Result};

use super::Redaction;
use crate::cli::output;

const VERDICT_WIDTH: usize = 7;
const TOPIC_WIDTH: usize = 11;

pub struct Finding {
    fact: String,
    problem: Option<Problem>,
}

struct Problem {
    /// Decides the exit code.
    code: ErrorCode,
    fix: String,
}

impl Finding {
    pub fn fine(fact: impl Into<String>) -> Self {
        Self { fact: fact.into(), problem: None }
    }

    /// A problem that stays until the user acts.
    pub fn wrong(fact: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::problem(ErrorCode::BadSetup, fact.into(), fix.into())
    }

    /// A problem that may pass by itself.
    pub fn passing(fact: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::problem(ErrorCode::IssuerUnavailable, fact.into(), fix.into())
    }

    /// Our errors read "cause; remedy".
    pub fn failed(error: &Error) -> Self {
        let (cause, remedy) =
            error.message.split_once("; ").unwrap_or((&error.message, "see `bearerd status`"));
        Self::problem(error.code, cause.into(), remedy.into())
    }

    /// The same, said of `subject`.
    pub fn about(self, subject: &str) -> Self {
        Self { fact: format!("{subject}: {}", self.fact), ..self }
    }

    fn problem(code: ErrorCode, fact: String, fix: String) -> Self {
        Self { fact, problem: Some(Problem { code, fix }) }
    }

    pub fn describe(&self, topic: &str, redaction: &Redaction) -> String {
        let line = |verdict: &str, topic: &str, text: &str| {
            format!("{verdict:VERDICT_WIDTH$}{topic:TOPIC_WIDTH$}{}", redaction.apply(text))
        };
        match &self.problem {
            None => line("ok", topic, &self.fact),
            Some(Problem { fix, .. }) => {
                [line("WRONG", topic, &self.fact), line("", "", &format!("fix: {fix}"))].join("\n")
            }
        }
    }
}

/// "Try later" only if every problem may pass by itself.
pub fn conclude(findings: &[Finding]) -> Result<()> {
    let problems: Vec<_> = findings.iter().filter_map(|finding| finding.problem.as_ref()).collect();
    let message = match problems.len() {
        0 => return output::line("\nNothing is wrong."),
        1 => "1 problem; its fix is under it".into(),
        count => format!("{count} problems; each has its fix under it"),
    };
    let passing = problems.iter().all(|problem| output::may_pass(problem.code));
    Err(Error::new(
        if passing { ErrorCode::IssuerUnavailable } else { ErrorCode::BadSetup },
        message,
    ))
}
