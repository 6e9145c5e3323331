//! An entry that starts mcp-remote.

use std::collections::BTreeMap;
use std::path::Path;

use bearerd_proto::{Error, Result, tidy};
use serde_json::Value;

use super::found::{Found, program_name};
use super::mcp_remote_cache::{self, CACHE_VARIABLE};
use super::need::{EntrySecret, Need, in_order_of_claim};
use crate::hosts::file::read_text;
use crate::hosts::host::Host;
use crate::hosts::mcp_remote_flags::{self, Counterpart};

/// The words that may come before the package, and do nothing but start it.
const LAUNCHERS: [&str; 24] = [
    "npx",
    "bunx",
    "pnpx",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "node",
    "cmd",
    "env",
    "dlx",
    "exec",
    "x",
    "c",
    "d",
    "s",
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "--silent",
    "--bun",
    "--",
    "--prefer-offline",
];

/// Of a file that a flag names, and of a value with its variables filled in.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The flags of OAuth that may leave no setting.
const OAUTH_FLAGS: [&str; 4] =
    ["--auth-success-url", "--auth-timeout", "--device-code", "--static-oauth-client-metadata"];

/// Whether `word` is the package, its program, or its script.
pub fn is_mcp_remote(word: &str) -> bool {
    let is_script = word.replace('\\', "/").ends_with("/mcp-remote/dist/proxy.js");
    is_script
        || (program_name(word) == "mcp-remote" && !word.starts_with('@') && !word.contains("://"))
}

/// mcp-remote's own arguments, if the entry starts it.
fn arguments(command: &[String]) -> Result<Option<&[String]>> {
    let mut at = 0;
    while let Some(word) = command.get(at) {
        if is_mcp_remote(word) && !word.contains(" -") {
            let rest = &command[at + 1..];
            return Ok(Some(rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest)));
        }
        at += match word.as_str() {
            "-p" | "--package" => 2,
            _ if word.starts_with("--package=") || LAUNCHERS.contains(&&*program_name(word)) => 1,
            _ => break,
        };
    }
    if command.iter().flat_map(|word| word.split(' ')).any(is_mcp_remote) {
        return Err(Error::setup("it starts mcp-remote through a shell or another program")
            .remedy("make its command `npx mcp-remote URL`, or use `bearerd setup`"));
    }
    Ok(None)
}

pub fn read(found: &Found) -> Result<Option<Need>> {
    let Some(arguments) = arguments(&found.command)? else { return Ok(None) };
    let (mut flags, mut plain, mut words) = (Vec::new(), Vec::new(), arguments.iter());
    while let Some(word) = words.next() {
        match mcp_remote_flags::find(word) {
            Some((_, Counterpart::Missing(_))) => {
                return Err(Error::setup(format!("it has {word}"))
                    .remedy(mcp_remote_flags::advice(word).unwrap_or_default()));
            }
            Some((true, _)) => {
                let lacking = || Error::setup(format!("its {word} has no value"));
                flags.push((word.as_str(), words.next().ok_or_else(lacking)?.as_str()));
            }
            Some((false, _)) => flags.push((word, "")),
            // People put this flag of npx after the package too.
            None if word == "-y" => {}
            None if word.starts_with('-') => {
                let flag = word.split(['=', ' ']).next().unwrap_or_default();
                return Err(Error::setup(format!(
                    "mcp-remote does not read {flag} as it is written"
                )));
            }
            None => plain.push(word),
        }
    }
    let (url, port) = match plain[..] {
        [url] => (url, None),
        [url, port] if port.parse::<u16>().is_ok() => (url, port.parse::<u16>().ok()),
        _ => return Err(Error::setup("its arguments are not a URL, a port and flags")),
    };
    let mut reader = Reader { found, need: Need::new(found, url)?, headers: BTreeMap::new() };
    let has = |wanted| flags.iter().any(|(flag, _)| *flag == wanted);
    if reader.need.settings.contains_key("allow_http") && !has("--allow-http") {
        return Err(Error::setup("its URL is plain HTTP, and it lacks --allow-http"));
    }
    let folder = found.env.get(CACHE_VARIABLE).map(|it| tidy(it)).filter(|it| !it.is_empty());
    reader.need.cache_folder = folder.map(String::from);
    port.into_iter().for_each(|port| reader.need.set("redirect_port", port));
    flags.iter().try_for_each(|(flag, value)| reader.read_flag(flag, value))?;
    let sent = reader.add_headers()?;
    let is_known = !sent.values().any(|value| found.is_supplied(value));
    let is_cached = || mcp_remote_cache::has_login(folder, url, is_known.then_some(&sent));
    reader.need.hints_at_oauth =
        !has("--no-oauth") && (OAUTH_FLAGS.into_iter().any(has) || is_cached());
    reader.finish().map(Some)
}

struct Reader<'a> {
    found: &'a Found<'a>,
    need: Need,
    headers: BTreeMap<String, String>,
}

impl Reader<'_> {
    fn read_flag(&mut self, flag: &str, value: &str) -> Result<()> {
        let need = &mut self.need;
        match flag {
            "--authorization-server" => need.set("issuer", value.trim()),
            "--authorize-param" => {
                let malformed = || Error::setup("its --authorize-param is not KEY=VALUE");
                let (key, value) = value.split_once('=').ok_or_else(malformed)?;
                need.set_in("authorize_parameters", key.trim(), value);
            }
            "--callback-path" => need.set("redirect_path", value),
            "--client-credentials" => need.set("machine", true),
            "--client-metadata-url" => need.set("client_metadata_url", value.trim()),
            "--device-code" => need.notes.push("log in with `--no-browser`".into()),
            "--disable-resource-parameter" => need.set("resource", false),
            "--resource" if value.trim().is_empty() => need.set("resource", false),
            "--resource" if !need.settings.contains_key("resource") => {
                need.set("resource", value.trim())
            }
            "--host" => need.set("redirect_host", value),
            "--token-endpoint" => need.set("token_endpoint", value.trim()),
            "--ignore-tool" => {
                let globs = need.settings.entry("hide_tools").or_insert(Value::Array(vec![]));
                globs.as_array_mut().into_iter().for_each(|globs| globs.push(value.into()));
            }
            "--header" => self.read_header(value)?,
            "--header-file" => {
                let text = file(flag, value)?;
                let mut lines =
                    text.lines().map(tidy).filter(|it| !it.is_empty() && !it.starts_with('#'));
                lines.try_for_each(|line| self.read_header(line))?;
                self.need
                    .notes
                    .push(format!("{value} is no longer read, and still has its headers"));
            }
            "--static-oauth-client-info" => self.read_client(&json(flag, value)?)?,
            "--static-oauth-client-metadata" => {
                let metadata = json(flag, value)?;
                metadata.get("scope").into_iter().for_each(|scope| need.set_scopes(scope));
                let name = metadata.get("client_name");
                name.into_iter().for_each(|name| need.set("client_name", name.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_header(&mut self, line: &str) -> Result<()> {
        let malformed = || Error::setup("one of its headers is not NAME:VALUE");
        let (name, value) = line.split_once(':').ok_or_else(malformed)?;
        self.headers.insert(name.into(), value.into());
        Ok(())
    }

    fn read_client(&mut self, client: &Value) -> Result<()> {
        let id = self.expand(client["client_id"].as_str().unwrap_or_default())?.0;
        self.need.set("client_id", id);
        if let Some(secret) = client["client_secret"].as_str() {
            let (value, variable) = self.expand(secret)?;
            self.need.secrets.push(EntrySecret { header: None, variable, value });
        }
        Ok(())
    }

    /// Fills `${NAME}` in from the entry's `env`, as mcp-remote does. Also gives the last such name.
    fn expand(&mut self, text: &str) -> Result<(String, Option<String>)> {
        let mut parts = text.split("${");
        let (mut expanded, mut variable) = (parts.next().unwrap_or_default().to_owned(), None);
        for part in parts {
            let (name, rest) = part.split_once('}').unwrap_or((part, ""));
            let host_fills_it = match self.found.host {
                Host::ClaudeCode | Host::Gemini => true,
                Host::Cursor | Host::Vscode => name.contains(':'),
                _ => false,
            };
            if let Some(value) = self.found.env.get(name) {
                expanded.extend([value, rest]);
                self.need.used_variables.push(name.into());
                variable = Some(name.into());
            } else if host_fills_it {
                expanded.extend(["${", part]);
            } else {
                return Err(Error::setup("it uses a variable that its `env` does not set")
                    .remedy("set it there"));
            }
            if expanded.len() > MAX_TEXT_BYTES {
                return Err(Error::setup("its variables make a value larger than 64 KiB"));
            }
        }
        Ok((expanded, variable))
    }

    /// Gives the headers as mcp-remote sends them.
    fn add_headers(&mut self) -> Result<BTreeMap<String, String>> {
        let mut sent = BTreeMap::new();
        for (name, value) in in_order_of_claim(std::mem::take(&mut self.headers)) {
            let (value, variable) = self.expand(value.trim_start())?;
            self.need.add_header(self.found, &name, &value, variable)?;
            sent.insert(name, value);
        }
        Ok(sent)
    }

    fn finish(mut self) -> Result<Need> {
        let (need, env) = (&mut self.need, &self.found.env);
        if env.get("NODE_TLS_REJECT_UNAUTHORIZED").is_some_and(|value| value == "0") {
            return Err(Error::setup("it turns the check of certificates off")
                .remedy("name the server's root certificate in NODE_EXTRA_CA_CERTS instead"));
        }
        env.get("NODE_EXTRA_CA_CERTS").into_iter().for_each(|path| need.set("ca_file", &**path));
        // A client that was registered by hand has mcp-remote's redirect URI on record.
        if need.settings.contains_key("client_id") && !need.settings.contains_key("machine") {
            need.settings.entry("redirect_host").or_insert("localhost".into());
            need.settings.entry("redirect_path").or_insert("/oauth/callback".into());
        }
        Ok(self.need)
    }
}

fn file(flag: &str, path: &str) -> Result<String> {
    let text = Path::new(path).is_absolute().then(|| read_text(path.as_ref())).transpose()?;
    let missing = || Error::setup(format!("the file of its {flag} is not at an absolute path"));
    let text = Some(text.flatten().ok_or_else(missing)?).filter(|it| it.len() <= MAX_TEXT_BYTES);
    text.ok_or_else(|| Error::setup(format!("the file of its {flag} is larger than 64 KiB")))
}

/// The JSON in `value`, or in the file that it names after an `@`.
fn json(flag: &str, value: &str) -> Result<Value> {
    let text = value.strip_prefix('@').map_or_else(|| Ok(value.into()), |path| file(flag, path))?;
    let parsed =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    parsed.ok_or_else(|| Error::setup(format!("its {flag} is not a JSON object")))
}
