//! The entry of a server that `bearerd run` wraps. It holds no key: the user's `env`
//! block stays theirs.

use std::collections::BTreeMap;
use std::path::{self, Path};

use bearerd_proto::{Error, Paths, Result};

use crate::cli::output;
use crate::hosts::entry::{self, Entry, Invocation};

pub fn entry(
    paths: &Paths,
    mut flags: Vec<String>,
    allows_orders: bool,
    program: &str,
    rest: &[String],
) -> Result<BTreeMap<String, Entry>> {
    // A host has a PATH and a working folder of its own.
    let found = which::which(program).ok().and_then(|found| path::absolute(found).ok());
    let found = found.ok_or_else(|| {
        Error::setup(format!("cannot find `{program}`")).remedy("install it, or give its path")
    })?;
    if !allows_orders {
        flags.insert(0, "--read-only".into());
    }
    let mut arguments =
        [vec!["run".into()], flags, vec!["--".into(), entry::text(&found)?]].concat();
    for argument in rest {
        let file = path::absolute(argument)
            .ok()
            .filter(|file| file.is_file() && file.extension().is_some());
        arguments.push(file.map_or_else(|| Ok(argument.clone()), |file| entry::text(&file))?);
    }
    output::say(if allows_orders {
        "this server can place orders, and so can the model that drives it"
    } else {
        "this entry has `--read-only`, which blocks orders; to trade, put `--allow-orders` before \
         the `--`"
    });
    output::say("add the server's keys to the entry's `env`, as you would without bearerd");
    Ok(BTreeMap::from([(name(program, rest), Entry::Stdio(Invocation::new(paths, arguments)?))]))
}

/// After a runner such as `npx`, the first argument that is no flag says more than the
/// program does.
fn name(program: &str, rest: &[String]) -> String {
    let subject =
        rest.iter().map(String::as_str).find(|word| !word.starts_with('-') && *word != "run");
    let last =
        Path::new(subject.unwrap_or(program)).file_name().unwrap_or_default().to_string_lossy();
    let name = entry::name(last.split('@').next().unwrap_or_default()).to_lowercase();
    if name.is_empty() { "broker".into() } else { name }
}
