//! The asker's side of a login: it has the display, so it opens the browser.

use std::env;
use std::process::{Command, Stdio};

use bearerd_proto::{Error, Result, tidy};

use crate::os;

const BROWSER_VARIABLE: &str = "BROWSER";

fn chosen_browser() -> Option<String> {
    env::var(BROWSER_VARIABLE).ok().filter(|browser| !browser.trim().is_empty())
}

/// Whether there is a browser to open on this machine.
pub fn has_browser() -> bool {
    chosen_browser().is_some() || os::has_display()
}

/// Opens an http(s) `url`, as one argument and through no shell. The browser gets none of our
/// stdio, which may be carrying a protocol. `failed` is called if it exits with an error.
pub fn open_browser(url: &str, failed: impl FnOnce(Error) + Send + 'static) -> Result<()> {
    let cannot = |why: String| {
        Error::setup(format!("cannot open a browser ({why}); set {BROWSER_VARIABLE} to one"))
    };
    let Some(browser) = chosen_browser() else {
        let url = url.to_owned();
        std::thread::spawn(move || {
            os::open_url(&url).map_err(|error| failed(cannot(error.to_string())))
        });
        return Ok(());
    };
    let whole = Some(tidy(&browser)).filter(|path| std::path::Path::new(path).is_file());
    let words = whole
        .map(|path| vec![path.to_owned()])
        .or_else(|| shlex::split(&browser))
        .unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or_else(|| cannot("its quotes do not match".into()))?;
    let mut command = Command::new(program);
    command.args(arguments.iter().map(|argument| argument.replace("%s", url)));
    command.args((!arguments.iter().any(|argument| argument.contains("%s"))).then_some(url));
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut child = spawned.map_err(|error| cannot(error.to_string()))?;
    std::thread::spawn(move || {
        if let Some(status) = child.wait().ok().filter(|status| !status.success()) {
            failed(cannot(status.to_string()));
        }
    });
    Ok(())
}
