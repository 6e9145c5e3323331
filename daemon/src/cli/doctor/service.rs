//! The user service, as its manager sees it.

use super::{Finding, Scene};
use crate::service::{self, State};

pub fn check(scene: &Scene) -> Vec<Finding> {
    vec![match service::state(&scene.paths) {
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
