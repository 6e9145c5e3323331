//! The environment. Variables are named, and their values never shown.

use std::env;

use super::{Finding, Scene};
use crate::issuer::EnvironmentAccount;
use crate::log;

const PROXIES: [&str; 2] = ["HTTPS_PROXY", "ALL_PROXY"];

pub fn check(scene: &Scene) -> Vec<Finding> {
    let mut findings = match &scene.environment {
        Err(error) => vec![Finding::failed(error)],
        Ok(environment) if environment.accounts.is_empty() => {
            vec![Finding::fine(
                "no keys are set here; a program that has them gives them to the daemon",
            )]
        }
        Ok(_) => scene.keys().map(|keys| account(keys, scene)).collect(),
    };
    if scene.config.check_issuers().is_err() {
        let fact = "an issuer's variables were not read, as its entry in config.toml has a mistake";
        findings.push(Finding::fine(fact));
    }
    findings.extend(log::level().err().as_ref().map(Finding::failed));
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let proxy = PROXIES.into_iter().find(|name| is_set(name) || is_set(&name.to_lowercase()));
    findings.extend(proxy.map(|name| Finding::fine(format!("{name} names a proxy"))));
    findings
}

fn account(
    EnvironmentAccount { identity, variables, key_pair }: &EnvironmentAccount,
    scene: &Scene,
) -> Finding {
    let (key, secret) = (&variables.key, &variables.secret);
    let finding = if key_pair.is_some() {
        Finding::fine(format!("{key} and {secret} are set"))
    } else if scene.held().any(|account| account.id == identity.id) {
        Finding::fine(format!("{key} is set, and the daemon has its secret"))
    } else {
        Finding::wrong(
            format!("{key} is set without {secret}, and no daemon has that secret"),
            format!("set {secret}, or run `bearerd start` where it is set"),
        )
    };
    finding.about(&identity.name)
}
