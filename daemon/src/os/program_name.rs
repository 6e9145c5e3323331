//! What to call a program for a person. `python` alone would not say which one it is.

use std::path::Path;

/// Programs that run the script, module or package that their arguments name.
const LAUNCHERS: [&str; 16] = [
    "bash", "bun", "bunx", "deno", "dnx", "dotnet", "java", "node", "npx", "pipx", "py", "python",
    "ruby", "sh", "uv", "uvx",
];
const SKIPPED_ALONE: [&str; 10] =
    ["run", "-m", "-jar", "-u", "-y", "--yes", "-q", "--quiet", "--frozen", "--"];
const SKIPPED_WITH_VALUE: [&str; 6] =
    ["--directory", "--from", "--package", "--project", "--python", "--with"];

/// The name of `program`'s file, and for a launcher that of what it runs. `arguments` is called only
/// for a launcher.
pub fn program_name(program: &str, arguments: impl FnOnce() -> Vec<String>) -> String {
    let name = file_name(program);
    let launched = is_launcher(name).then(|| launched(arguments())).flatten();
    launched.map_or_else(|| name.into(), |launched| format!("{name} {launched}"))
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

/// Also with a version or an extension, as `python3.13` and `npx.cmd`.
fn is_launcher(name: &str) -> bool {
    let stem = name.split(|c: char| c == '.' || c.is_ascii_digit()).next().unwrap_or_default();
    LAUNCHERS.iter().any(|launcher| launcher.eq_ignore_ascii_case(stem))
}

/// Gives up at an option that it does not know, since what follows that may be a secret.
fn launched(arguments: Vec<String>) -> Option<String> {
    let mut words = arguments.iter().map(String::as_str);
    loop {
        match words.next()? {
            word if SKIPPED_ALONE.contains(&word) || is_launcher(word) && !word.contains('.') => {}
            word if SKIPPED_WITH_VALUE.contains(&word) => _ = words.next(),
            word if word.starts_with("--") && word.contains('=') => {}
            word if word.starts_with('-') || word.contains("://") => return None,
            word => return Some(file_name(word).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_is_named_with_what_it_runs_and_with_no_other_argument() {
        for (command, name) in [
            ("/usr/bin/python3.13 -u /srv/bot.py secret", "python3.13 bot.py"),
            ("python -m trader.server", "python trader.server"),
            ("npx.cmd -y @scope/quotes-mcp --key secret", "npx.cmd quotes-mcp"),
            ("uv --directory /srv run python server.py", "uv server.py"),
            ("uvx --from git+https://secret@host/a quotes", "uvx quotes"),
            ("uvx git+https://secret@host", "uvx"),
            ("npx --token secret quotes", "npx"),
            ("sh -c secret", "sh"),
            ("./trader secret", "trader"),
        ] {
            let mut words = command.split(' ');
            let program = words.next().unwrap();
            assert_eq!(program_name(program, || words.map(Into::into).collect()), name);
        }
    }
}
