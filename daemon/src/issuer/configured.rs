//! What `config.toml` adds to the built-in issuers, and the mistakes in it that only they can tell.

use std::cell::OnceCell;
use std::rc::Rc;

use bearerd_proto::{Error, Paths, Result};

use super::api::Lanes;
use super::generic::Generic;
use super::{Issuer, Lane, built_in};
use crate::config::{Config, ConfigFile, is_plain_name};

/// This process's `config.toml`. It is opened here because only the issuers can check their entries.
pub fn config_file(paths: &Paths) -> Rc<ConfigFile> {
    thread_local!(static FILE: OnceCell<Rc<ConfigFile>> = const { OnceCell::new() });
    FILE.with(|file| file.get_or_init(|| Rc::new(ConfigFile::new(paths, mistakes))).clone())
}

/// The built-in issuers, and those that `config` adds.
pub fn all(config: &Config) -> Vec<Rc<dyn Issuer>> {
    let added = config.issuers().map(|(name, it)| Rc::new(Generic::new(name, it.clone())) as _);
    built_in().into_iter().chain(added).collect()
}

/// The issuer with this name.
pub fn named(name: &str, config: &Config) -> Result<Rc<dyn Issuer>> {
    let issuers = all(config);
    issuers.iter().find(|issuer| issuer.name() == name).cloned().ok_or_else(|| {
        let known: Vec<_> = issuers.iter().map(|issuer| issuer.name()).collect();
        Error::setup("no issuer has this name").remedy(format!("use one of: {}", known.join(", ")))
    })
}

/// The mistakes in the entries of issuers and their limits, each with the keys that lead to it.
pub fn mistakes(config: &Config) -> Vec<(Vec<String>, Error)> {
    let mut found = Vec::new();
    let mut note =
        |keys: &[&str], error| found.push((keys.iter().map(|&it| it.into()).collect(), error));
    for (name, settings) in config.issuers() {
        let variables = Generic::new(name, settings.clone()).variables();
        if built_in().iter().any(|known| known.name() == name) {
            let cause = "an issuer of this name is built in";
            note(&["issuer", name], Error::setup(cause).remedy("give yours another name"));
        } else if variables.key == variables.secret {
            // The end of a key is shown, which that of a secret must never be.
            let cause = "the client's id and its secret share a variable";
            note(&["issuer", name], Error::setup(cause).remedy("give each its own"));
        }
    }
    // A limit that applies to no call would be ignored without a word.
    for (name, limits) in config.all_limits() {
        match named(name, config) {
            Ok(issuer) => {
                for lane in limits.keys().filter(|&lane| lane != Lane::SHARED) {
                    if let Err(error) = check_lane(&issuer.api().lanes(), lane) {
                        note(&["limits", name, lane], error);
                    }
                }
            }
            // The issuer's own entry has the mistake.
            Err(_) if config.check_issuer(name).is_err() => {}
            Err(error) => note(&["limits", name], error),
        }
    }
    found
}

fn check_lane(kind: &Lanes, name: &str) -> Result<()> {
    let remedy = match kind {
        Lanes::One => Err("all its calls share one budget, so set `default`".into()),
        Lanes::ByCode if is_plain_name(name) => Ok(()),
        Lanes::ByCode => Err("name a call by its code: letters, digits, `_` and `-`".into()),
        Lanes::Published(check) => check(name)
            .map_err(|advice| format!("{advice}, or set `default`, for all calls together")),
    };
    remedy.map_err(|remedy| Error::setup("the issuer has no such limit").remedy(remedy))
}
