//! Any text as the value of a flag that names a variable.

use bearerd_proto::Result;
use clap::{Args, Command, FromArgMatches};

use super::names::{Alias, Names, Role};
use super::token_variables::is_variable_name;
use crate::fuzz::assert_printable;

const FLAGS: [&str; 5] = ["--key-var", "--secret-var", "--url-var", "--market-var", "--token-var"];

/// Flags that pass are unchanged when `setup` writes them out for `run`. A name that passes can be
/// set in an environment, and the refusal of one does not repeat it, since it may be a secret.
pub fn names(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for flag in FLAGS {
        match passed_on(&[format!("{flag}={text}")]) {
            Ok(arguments) => assert_eq!(passed_on(&arguments), Ok(arguments)),
            Err(error) => assert_printable(&error.message),
        }
    }
    for role in Role::ALL {
        match Alias::parse(role, &text) {
            Ok(Alias { account, name, path, .. }) => {
                assert!(is_variable_name(&name) && (role == Role::Url || path.is_empty()));
                assert!(path.is_empty() || path.starts_with('/'), "{path}");
                assert_printable(&account);
                let again = Alias::parse(role, &format!("a={name}{path}")).expect("it passed");
                assert_eq!((again.name, again.path), (name, path));
            }
            Err(error) => assert_eq!(Alias::parse(role, "").err(), Some(error)),
        }
    }
}

fn passed_on(arguments: &[String]) -> Result<Vec<String>> {
    let command = Names::augment_args(Command::new("run").no_binary_name(true));
    let names = Names::from_arg_matches(&command.get_matches_from(arguments));
    names.expect("each flag takes any text").arguments()
}
