//! The endpoint that `BEARERD_SOCKET` names, and the one for containers.

use bearerd_proto::SOCKET_VARIABLE;

use super::finding::Finding;
use super::observed::Observed;
use crate::cli::status::folder_to_mount;
use crate::os;

pub fn check(observed: &Observed) -> Vec<Finding> {
    let finding = |endpoint: &std::path::Path| {
        Finding::fine(format!(
            "{SOCKET_VARIABLE} names {}; run doctor on the daemon's side for its files and service",
            endpoint.display()
        ))
    };
    observed.paths.given_endpoint().map(finding).into_iter().collect()
}

pub fn check_for_containers(observed: &Observed) -> Vec<Finding> {
    let missing = || {
        let link = os::socket_for_containers(&observed.paths.socket())?;
        Some(Finding::wrong(
            format!(
                "{} does not lead to the daemon, so containers cannot reach it",
                link.display()
            ),
            "remove its folder if that is not yours, as when Docker made it, and run `bearerd restart`",
        ))
    };
    let finding = |_| folder_to_mount(&observed.paths).map(Finding::fine).or_else(missing);
    observed.status().and_then(finding).into_iter().collect()
}
