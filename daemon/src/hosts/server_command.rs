//! Which local server a command starts, however it is spelled.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

use super::entry;
use super::migration::program_name;

/// Programs that start the server which a later word names.
const RUNNERS: [&str; 16] = [
    "bash", "bun", "bunx", "cmd", "deno", "dnx", "dotnet", "node", "npx", "pipx", "pnpm", "py",
    "python", "sh", "uv", "uvx",
];
/// Words by which a package is fetched, so that the folder makes no difference to it.
const FETCHERS: [&str; 6] = ["bunx", "dlx", "dnx", "npx", "pipx", "uvx"];
/// The runners' words that make no difference to which server that is.
const FILLERS: [&str; 9] = ["run", "dlx", "/c", "-y", "--yes", "-m", "-u", "-q", "--quiet"];
/// Their flags that take the next word.
const FLAGS_WITH_VALUES: [&str; 8] =
    ["--directory", "--env-file", "--from", "--package", "--project", "--python", "--with", "-p"];
const EXTENSIONS: [&str; 12] =
    ["py", "js", "mjs", "cjs", "ts", "sh", "exe", "cmd", "bat", "dll", "jar", "csproj"];
/// Names of files, modules and folders that any server may have.
const COMMON_NAMES: [&str; 16] = [
    "app",
    "bin",
    "build",
    "cli",
    "dist",
    "index",
    "lib",
    "main",
    "mcp",
    "mcp-server",
    "run",
    "scripts",
    "server",
    "src",
    "start",
    "venv",
];

pub struct ServerCommand {
    /// A file's absolute path, or a package without its version.
    server: PathBuf,
    /// The runner's flags that may matter, and then the server's arguments.
    arguments: Vec<PathBuf>,
    /// Where it starts, if that decides which server it is, as for `python -m server` or `npm start`.
    folder: Option<PathBuf>,
    /// The word that names its script, if there is no such file.
    pub missing_script: Option<String>,
}

impl ServerCommand {
    /// `folder` is where the command starts. `None` if there are no words.
    pub fn new(words: &[String], folder: &Path) -> Option<Self> {
        let read = |word: &String| existing(word, folder).unwrap_or_else(|| word.into());
        let (mut rest, mut arguments) = (words.iter(), Vec::new());
        let mut folder_of_server = folder.to_owned();
        let server = loop {
            let Some(word) = rest.next() else { break words.first()? };
            if FLAGS_WITH_VALUES.contains(&word.as_str()) {
                let value = rest.next();
                if word == "--directory" {
                    folder_of_server.extend(value);
                } else {
                    arguments.extend([word].into_iter().chain(value).map(read));
                }
            } else if FILLERS.contains(&word.as_str()) || is_known_runner(word) {
                continue;
            } else if word.starts_with('-') {
                arguments.push(read(word));
            } else if *word == words[0] && runs_code(&words[1..]) {
                arguments.push(program_name(word).into());
            } else {
                break word;
            }
        };
        arguments.extend(rest.filter(|word| *word != "--yes").map(read));
        let is_fetched = words.iter().any(|word| FETCHERS.contains(&&*program_name(word)));
        let is_file = existing(server, &folder_of_server).is_some_and(|file| file.is_file());
        let is_task =
            is_known_runner(server) || words.iter().any(|word| word == "run" || word == "start");
        let is_of_folder = !is_fetched && if *server == words[0] { is_task } else { !is_file };
        let script = Some(server.clone()).filter(|it| !is_fetched && names_script(it, words));
        let server = locate(server, &folder_of_server);
        let missing_script =
            script.filter(|it| !folder_of_server.join(it).exists() && !server.exists());
        let folder = is_of_folder.then_some(folder_of_server);
        Some(Self { server, arguments, folder, missing_script })
    }

    /// Whether both start one server with the same arguments.
    pub fn is_same(&self, other: &Self) -> bool {
        let real = |command: &Self| -> Vec<_> {
            let words = [&command.server].into_iter().chain(&command.arguments);
            let words = words.chain(&command.folder);
            words.map(|word| word.canonicalize().unwrap_or_else(|_| word.clone())).collect()
        };
        real(self) == real(other)
    }

    /// A name for its entry: that of its file or package, or else of the folder or scope around it.
    pub fn name(&self) -> String {
        let home = env::home_dir().unwrap_or_default();
        let parts = self.server.strip_prefix(home).unwrap_or(&self.server).iter();
        let telling = |part: &OsStr| {
            let is_common = |name: &str| COMMON_NAMES.contains(&entry::name(name).as_str());
            let mut name = part.to_string_lossy().to_lowercase();
            while let Some((stem, _)) = name
                .rsplit_once('.')
                .filter(|(_, last)| EXTENSIONS.contains(last) || is_common(last))
            {
                name = stem.into();
            }
            Some(entry::name(&name)).filter(|name| !name.is_empty() && !is_common(name))
        };
        parts.rev().find_map(telling).unwrap_or_else(|| "broker".into())
    }
}

/// `python3.12` is one, and `node.py` is a script.
fn is_known_runner(word: &str) -> bool {
    let is_script = [".py", ".js", ".sh"].iter().any(|extension| word.ends_with(extension));
    !is_script && RUNNERS.contains(&program_name(word).trim_end_matches(char::is_numeric))
}

/// A runner that is not known, such as `fastmcp` or `java`, shows by the script or package that is
/// the first of its `arguments`.
fn runs_code(arguments: &[String]) -> bool {
    let first = arguments.iter().find(|word| !word.starts_with('-') && *word != "run");
    first.is_some_and(|word| word.starts_with('@') || has_code_extension(word))
}

fn has_code_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Whether `word`, one of `words`, can only be a file: no module, shell line, URL or host's variable.
fn names_script(word: &str, words: &[String]) -> bool {
    let mut before = words.iter().take_while(|it| *it != word);
    has_code_extension(word)
        && !before.any(|flag| ["-m", "-c", "-lc", "-ec", "/c"].contains(&flag.as_str()))
        && !["://", "npm:", "jsr:", "${"].iter().any(|mark| word.contains(mark))
}

/// A file, a program on `PATH`, or a package without its version.
fn locate(server: &str, folder: &Path) -> PathBuf {
    // An earlier `@` begins a scope, or ends the user's name in a URL.
    let start = server.rfind('/').unwrap_or(0);
    let version = server.char_indices().find(|(at, it)| *at > start && ['@', '='].contains(it));
    let package = version.map_or(server, |(at, _)| &server[..at]);
    let file = existing(server, folder).filter(|file| file.is_file());
    file.or_else(|| which::which(package).ok()).unwrap_or_else(|| package.into())
}

/// The absolute path of what `word` names, if it names a file or a folder.
fn existing(word: &str, folder: &Path) -> Option<PathBuf> {
    let path = folder.join(word.strip_prefix("${workspaceFolder}/").unwrap_or(word));
    path::absolute(path).ok().filter(|path| path.exists())
}
