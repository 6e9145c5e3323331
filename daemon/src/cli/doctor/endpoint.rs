//! The endpoint that `BEARERD_SOCKET` names.

use bearerd_proto::SOCKET_VARIABLE;

use super::finding::Finding;
use super::observed::Observed;

pub fn check(observed: &Observed) -> Vec<Finding> {
    let finding = |endpoint: &std::path::Path| {
        Finding::fine(format!(
            "{SOCKET_VARIABLE} names {}; run doctor on the daemon's side for its files and service",
            endpoint.display()
        ))
    };
    observed.paths.given_endpoint().map(finding).into_iter().collect()
}
