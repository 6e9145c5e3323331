//! Mistakes about the `--` that parts bearerd's flags from a program's arguments.

use std::env;
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// The flags of the command `Flags` that stand among a program's `arguments`.
pub fn among<Flags: clap::Args>(arguments: &[OsString]) -> Vec<String> {
    let command = Flags::augment_args(clap::Command::new(""));
    let is_ours = |name: &&str| command.get_arguments().any(|it| it.get_long() == Some(name));
    let names =
        arguments.iter().filter_map(|it| it.to_str()?.strip_prefix("--")?.split('=').next());
    names.filter(is_ours).map(|name| format!("--{name}")).collect()
}

/// Whether `--` stands before `command`, which ends this process's arguments.
pub fn follows_dashes(command: &[OsString]) -> bool {
    env::args_os().nth_back(command.len()).is_some_and(|word| word == "--")
}

/// Without `--`, `setup` takes a server's program for a URL, and trips over its first argument.
pub fn with_tip_on_dashes(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && error.get(ContextKind::SuggestedArg).is_none()
        && env::args_os().nth(1).is_some_and(|word| word == "setup")
        && env::args_os().all(|word| word != "--" && !word.to_string_lossy().contains("://"))
    {
        let tip = "put `--` before a server's command, as in `setup cursor -- python server.py`";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
