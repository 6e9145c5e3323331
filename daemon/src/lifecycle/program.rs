//! This program's path, for a file that will run it in weeks: a host's entry or a service.

use std::env;
use std::path::Path;

use bearerd_proto::{Error, Result};

use super::detached;
use crate::issuer::IN_SANDBOX;

/// A file that is written there would name a daemon, and hold logins, that end with the sandbox.
pub fn refuse_in_sandbox() -> Result<()> {
    if env::var_os(IN_SANDBOX).is_none_or(|value| value.is_empty()) {
        return Ok(());
    }
    Err(Error::setup(
        "this is `bearerd sandbox`, whose temporary daemon no host or service may use",
    )
    .remedy("leave it with `exit`, and run this again"))
}

/// Refuses a path in the cache of `uvx`, `npx` or the like, which may be cleared at any time.
pub fn lasting_program() -> Result<&'static Path> {
    refuse_in_sandbox()?;
    let program = detached::program();
    let install = if is_in_python_cache(program) {
        "uv tool install bearerd"
    } else if is_in_node_cache(program) {
        "npm install --global bearerd"
    } else {
        return Ok(program);
    };
    let cause = format!(
        "{} is in a cache, so an entry that names it would stop working when that is cleared",
        program.display()
    );
    Err(Error::setup(cause).remedy(format!("run `{install}`, then this command with that bearerd")))
}

/// A virtual environment inside a folder that is tagged as a cache. The tag alone says nothing: uv
/// puts one in every environment, and cargo in its build folder.
fn is_in_python_cache(program: &Path) -> bool {
    let from_environment = program.ancestors().skip_while(|it| !it.join("pyvenv.cfg").exists());
    from_environment.skip(1).any(|folder| folder.join("CACHEDIR.TAG").exists())
}

/// `node_modules` inside the folder of `npx`, `pnpm dlx` or `bunx`, which carry no tag.
fn is_in_node_cache(program: &Path) -> bool {
    let names = program.iter().rev().map(|name| name.to_string_lossy());
    let mut above = names.skip_while(|name| name != "node_modules");
    above.any(|name| name == "_npx" || name == "dlx" || name.starts_with("bunx-"))
}
