//! What `config.toml` adds to the built-in issuers, and the mistakes in it that only they can tell.

use std::rc::Rc;

use bearerd_proto::Result;

use super::api::Lanes;
use super::generic::Generic;
use super::{Issuer, Lane, built_in};
use crate::config::{Config, is_plain_name};

/// The built-in issuers, and those that `config` adds.
pub fn all(config: &Config) -> Result<Vec<Rc<dyn Issuer>>> {
    let mut all = Vec::from(built_in());
    for (name, settings) in config.issuers() {
        if all.iter().any(|known| known.name() == name) {
            let what = "an issuer of this name is built in; give yours another name";
            return Err(config.mistake(&["issuer", name], what));
        }
        let issuer = Generic::new(name, settings.clone());
        // The end of a key is shown, which that of a secret must never be.
        if issuer.variables().key == issuer.variables().secret {
            let what = "the client's id and its secret share a variable; give each its own";
            return Err(config.mistake(&["issuer", name], what));
        }
        all.push(Rc::new(issuer));
    }
    check_limits(config, &all)?;
    Ok(all)
}

/// Fails at the first mistake in the entries of issuers and their limits.
pub fn check_config(config: Config) -> Result<Config> {
    all(&config).map(|_| config)
}

/// A limit that no call can meet would be ignored without a word.
fn check_limits(config: &Config, issuers: &[Rc<dyn Issuer>]) -> Result<()> {
    for (name, lanes) in config.limits() {
        let Some(issuer) = issuers.iter().find(|issuer| issuer.name() == name) else {
            let names: Vec<_> = issuers.iter().map(|issuer| issuer.name()).collect();
            let what = format!("no issuer has this name; use one of: {}", names.join(", "));
            return Err(config.mistake(&["limits", name], &what));
        };
        let kind = issuer.api().lanes();
        for lane in lanes.filter(|&lane| lane != Lane::SHARED) {
            check_lane(&kind, lane)
                .map_err(|what| config.mistake(&["limits", name, lane], &what))?;
        }
    }
    Ok(())
}

fn check_lane(kind: &Lanes, name: &str) -> Result<(), String> {
    match kind {
        Lanes::One => Err(format!("all its calls share one budget; set `{}`", Lane::SHARED)),
        Lanes::ByCode if is_plain_name(name) => Ok(()),
        Lanes::ByCode => Err("name a call by its code: letters, digits, `_` and `-`".into()),
        Lanes::Published(check) => check(name).map_err(|advice| {
            format!("{advice}; or set `{}`, for all calls together", Lane::SHARED)
        }),
    }
}
