//! The user service, as its manager sees it.

use super::finding::Finding;
use super::observed::Observed;
use crate::lifecycle::service::{self, State};

pub fn check(observed: &Observed) -> Vec<Finding> {
    if let Some(program) = service::missing_program(&observed.paths) {
        return vec![Finding::wrong(
            format!("the service runs {}, which is no longer there", program.display()),
            "run `bearerd service install` again",
        )];
    }
    vec![match service::state(&observed.paths) {
        State::NotInstalled => Finding::fine("none is installed, and none is needed"),
        State::Active(file) => Finding::fine(format!("{} is active", file.display())),
        State::Inactive(file) => Finding::wrong(
            format!("{} is installed, but not active", file.display()),
            "run `bearerd service install` again, or `bearerd service uninstall`",
        ),
        State::Unreachable(file, error) => {
            Finding::failed(&error).about(&file.display().to_string())
        }
    }]
}
