//! What a host is told about one server, whatever its file's format.

use std::collections::BTreeMap;
use std::path::Path;

use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result, SOCKET_VARIABLE};

use crate::config::ServerAddress;
use crate::lifecycle::lasting_program;

/// How a host reaches a server.
pub enum Entry {
    /// The host runs this, and speaks MCP to it.
    Stdio(Invocation),
    /// The host connects by itself, with the headers that a shell command prints.
    Http { url: String, helper: String },
}

/// A run of this program that needs nothing of the host's `PATH`, folder or variables.
pub struct Invocation {
    pub program: String,
    pub arguments: Vec<String>,
    /// Those that lead to the daemon, unless it is in its usual place.
    pub variables: BTreeMap<&'static str, String>,
}

impl Invocation {
    pub fn new(paths: &Paths, arguments: Vec<String>) -> Result<Self> {
        let mut variables = BTreeMap::new();
        if paths.is_moved() {
            variables.insert(HOME_VARIABLE, text(paths.folder())?);
        }
        if let Some(endpoint) = paths.given_endpoint() {
            variables.insert(SOCKET_VARIABLE, text(endpoint)?);
        }
        Ok(Self { program: text(lasting_program()?)?, arguments, variables })
    }

    pub fn on_server(paths: &Paths, command: &str, address: &ServerAddress) -> Result<Self> {
        let mut arguments = vec![command.into(), address.url.to_string()];
        arguments.extend(address.label().map(|label| format!("--as={label}")));
        Self::new(paths, arguments)
    }

    /// One line for a POSIX shell.
    pub fn for_shell(&self) -> Result<String> {
        let quote = |word: &String| {
            let quoted = shlex::try_quote(word).map(String::from);
            quoted.map_err(|error| Error::setup(format!("cannot quote the command: {error}")))
        };
        let set =
            self.variables.iter().map(|(name, value)| Ok(format!("{name}={}", quote(value)?)));
        let words = set.chain([&self.program].into_iter().chain(&self.arguments).map(quote));
        Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
    }
}

/// Hosts put the name into their tools' names, which take only letters, digits, `_` and `-`.
pub fn name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// `path` as text, which is all that a host's file can hold.
pub fn text(path: &Path) -> Result<String> {
    let plain = path.to_str().filter(|text| !text.contains(char::is_control));
    plain.map(String::from).ok_or_else(|| {
        Error::setup(format!("a host's file cannot hold the path {}", path.display()))
            .remedy("use a plainer one")
    })
}
