//! The caller's side of a login: it has the display, so it opens the browser.

use std::env;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use bearerd_proto::{Error, HOME_VARIABLE, Result, tidy};

use super::service::{self, Kind};
use crate::os;

const BROWSER_VARIABLE: &str = "BROWSER";
const DISPLAYS: [&str; 2] = ["DISPLAY", "WAYLAND_DISPLAY"];
/// What else `xdg-open` and a browser need to reach the desktop.
const DESKTOP: [&str; 4] =
    ["XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "DBUS_SESSION_BUS_ADDRESS"];

fn chosen_browser() -> Option<String> {
    env::var(BROWSER_VARIABLE).ok().filter(|browser| !browser.trim().is_empty())
}

/// Whether there is a browser to open on this machine.
pub fn has_browser() -> bool {
    chosen_browser().is_some() || os::has_display() || stripped_desktop().is_some()
}

/// The desktop's variables, which many MCP hosts on Linux strip from their children. A person at a
/// terminal or on SSH may be far from that screen, and a home of its own is kept apart from it.
fn stripped_desktop() -> Option<Vec<(String, String)>> {
    let is_apart = io::stdin().is_terminal()
        || ["SSH_CONNECTION", HOME_VARIABLE].into_iter().any(|name| env::var_os(name).is_some());
    if Kind::NATIVE != Kind::Systemd || os::has_display() || is_apart {
        return None;
    }
    let mut variables = service::session_variables();
    variables.retain(|(name, _)| DISPLAYS.contains(&&**name) || DESKTOP.contains(&&**name));
    variables.iter().any(|(name, _)| DISPLAYS.contains(&&**name)).then_some(variables)
}

/// Opens an http(s) `url`, as one argument and through no shell. The browser gets none of our
/// stdio, which may be carrying a protocol. `failed` is called if it exits with an error.
pub fn open_browser(url: &str, failed: impl FnOnce(Error) + Send + 'static) -> Result<()> {
    let cannot = |why: String| {
        Error::setup(format!("cannot open a browser ({why})"))
            .remedy(format!("set {BROWSER_VARIABLE} to one"))
    };
    let desktop = stripped_desktop();
    let Some(browser) = chosen_browser().or(desktop.as_ref().map(|_| "xdg-open".into())) else {
        let url = url.to_owned();
        std::thread::spawn(move || {
            os::open_url(&url).map_err(|error| failed(cannot(error.to_string())))
        });
        return Ok(());
    };
    let whole = Some(tidy(&browser)).filter(|path| std::path::Path::new(path).is_file());
    let words = whole.map(|path| vec![path.to_owned()]).or_else(|| split(&browser));
    let words = words.unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or_else(|| cannot("its quotes do not match".into()))?;
    let mut command = Command::new(program);
    command.envs(desktop.into_iter().flatten());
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

/// The words of a command. Where a backslash separates folders, it escapes nothing.
fn split(command: &str) -> Option<Vec<String>> {
    let backslash = if std::path::is_separator('\\') { r"\\" } else { r"\" };
    shlex::split(&command.replace('\\', backslash))
}
