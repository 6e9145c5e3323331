//! Finding an issuer by name, among the built-in ones and those of `config.toml`, and the mistakes
//! in that file that only the issuers can tell.

use std::cell::OnceCell;
use std::rc::Rc;

use bearerd_proto::{CallKind, Error, Paths, Result};

use super::api::{Api, Lane, Lanes};
use super::brokers::built_in;
use super::call_kind::is_plain_path;
use super::catalogue::Signature;
use super::generic::{Generic, Standard};
use super::issuance::Issuer;
use super::variables::Variables;
use crate::config::{Config, ConfigFile, Limits, is_plain_name};

/// This process's `config.toml`. It is opened here because only the issuers can check their entries.
pub fn config_file(paths: &Paths) -> Rc<ConfigFile> {
    thread_local!(static FILE: OnceCell<Rc<ConfigFile>> = const { OnceCell::new() });
    FILE.with(|file| file.get_or_init(|| Rc::new(ConfigFile::new(paths, mistakes))).clone())
}

/// The built-in issuers, and those that `config` adds.
pub fn all(config: &Config) -> Vec<Rc<dyn Issuer>> {
    let added = config.issuers().map(|(name, it)| Rc::new(Generic::new(name, it.clone())) as _);
    built_in().into_iter().map(|(issuer, _)| issuer).chain(added).collect()
}

/// Whether the account with this name, such as `ls:futures`, is one of a built-in issuer.
pub fn is_built_in(account: &str) -> bool {
    built_in().iter().any(|(issuer, _)| account.split(':').next() == Some(issuer.name()))
}

/// The API of the issuer with this name. Any that is not built in is taken to follow RFC 6750.
pub fn api_of(name: &str) -> &'static dyn Api {
    built_in().iter().find(|(issuer, _)| issuer.name() == name).map_or(&Standard, |&(_, api)| api)
}

/// The origin that gives the tokens for `origin`, if `issuer` is built in.
pub fn token_origin_of(issuer: &str, origin: &str) -> Option<String> {
    let (issuer, _) = built_in().into_iter().find(|(known, _)| known.name() == issuer)?;
    Some(issuer.token_origin(&origin.parse().ok()?).origin().ascii_serialization())
}

/// The variables of the account with this name.
pub fn variables_of(account: &str, config: &Config) -> Result<Variables> {
    let (name, rest) = account.split_once(':').unwrap_or((account, ""));
    let issuer = all(config).into_iter().find(|issuer| issuer.name() == name);
    let issuer = issuer.ok_or_else(|| unknown(&format!("no issuer is called `{name}`"), config))?;
    let suffix = if rest.is_empty() { String::new() } else { format!("_{}", rest.to_uppercase()) };
    Ok(issuer.variables().with_suffix(&suffix))
}

fn unknown(cause: &str, config: &Config) -> Error {
    let names: Vec<_> = all(config).iter().map(|issuer| issuer.name().to_owned()).collect();
    Error::setup(cause).remedy(format!("use one of: {}", names.join(", ")))
}

impl Lane {
    /// The lane with the `limits` that `config.toml` sets at `issuer`, if it sets any.
    pub fn configured(self, limits: Option<&Limits>, issuer: &str) -> Self {
        let limit = |lane: &str| limits?.get(lane).copied();
        let (for_the_key, for_the_rest) = match limit(Self::SHARED) {
            Some(all) if matches!(api_of(issuer).lanes(), Lanes::Published(_)) => (Some(all), None),
            default => (None, default.filter(|_| !self.is_listed)),
        };
        let own = limit(&self.name).or(for_the_rest).or(self.per_second);
        let key_per_second = for_the_key.or(self.key_per_second);
        // No lane is faster than its key.
        let per_second = own.into_iter().chain(key_per_second).reduce(f64::min);
        Self { per_second, key_per_second, ..self }
    }
}

/// The mistakes in the entries of issuers, their limits and their reads, each with the keys that lead to it.
pub fn mistakes(config: &Config) -> Vec<(Vec<String>, Error)> {
    let mut found = Vec::new();
    let mut note =
        |keys: &[&str], error| found.push((keys.iter().map(|&it| it.into()).collect(), error));
    for (name, settings) in config.issuers() {
        let variables = Generic::new(name, settings.clone()).variables();
        if is_built_in(name) {
            let cause = "an issuer of this name is built in";
            note(&["issuer", name], Error::setup(cause).remedy("give yours another name"));
        } else if variables.key == variables.secret {
            // The end of a key is shown, which that of a secret must never be.
            let cause = "the client's id and its secret share a variable";
            note(&["issuer", name], Error::setup(cause).remedy("give each its own"));
        }
    }
    let is_known = |name| is_built_in(name) || config.issuers().any(|(known, _)| known == name);
    // A limit that applies to no call would be ignored without a word.
    for (name, limits) in config.all_limits() {
        if is_known(name) {
            for lane in limits.keys().filter(|&lane| lane != Lane::SHARED) {
                if let Err(error) = check_lane(&api_of(name).lanes(), lane) {
                    note(&["limits", name, lane], error);
                }
            }
        } else if config.check_issuer(name).is_ok() {
            note(&["limits", name], unknown("no issuer has this name", config));
        }
    }
    for (name, reads) in config.all_reads() {
        if is_known(name) && is_plain_name(name) {
            for (index, read) in reads.iter().enumerate() {
                if let Err(error) = check_read(api_of(name), read) {
                    note(&["reads", name, &index.to_string()], error);
                }
            }
        } else if config.check_issuer(name).is_ok() {
            note(&["reads", name], unknown("no issuer has this name", config));
        }
    }
    found
}

fn check_read(api: &'static dyn Api, text: &str) -> Result<()> {
    let refuse = |cause, remedy: &str| Err(Error::setup(cause).remedy(remedy));
    let form = match api.call_header() {
        Some(header) => {
            format!(r#"write "METHOD /path CODE", where CODE is the call's `{header}`"#)
        }
        None => r#"write "METHOD /path", and nothing after it"#.into(),
    };
    let read = Signature::parse(text);
    // A code alone is the likeliest slip, and a better form would not help an order.
    let change = match read {
        Some(read) => api.known_change(read),
        None => Some(api.kind_of_name(text, &[])).filter(|&kind| kind == CallKind::Order),
    };
    if let Some(kind) = change {
        let cause = match kind {
            CallKind::Order => "this call is an order, so it cannot be added as a read",
            _ => "this call changes something, so it cannot be added as a read",
        };
        return refuse(cause, "remove it; a program that needs it must run without `--read-only`");
    }
    let has_its_code = |read: &Signature<'_>| match api.call_header() {
        Some(_) => is_plain_name(read.code),
        None => read.code.is_empty(),
    };
    let Some(read) = read.filter(has_its_code) else {
        return refuse("this does not name a call", &form);
    };
    if !["GET", "HEAD", "POST"].contains(&read.method) {
        refuse("a read's method is GET, HEAD or POST, in capitals", &form)
    } else if !is_plain_path(&read.path.replace('*', "_")) {
        let remedy = "write the path alone, from its first `/`: no host, query, `%`, `..` or `//`";
        refuse("this is not a plain path", remedy)
    } else if read.path.split('/').any(|segment| segment.contains('*') && segment != "*") {
        refuse("`*` stands for one whole segment of a path", "write it between slashes")
    } else if read.path.contains('*') && read.method == "POST" && api.catalogue().is_some() {
        refuse("at a broker, a POST to a path with `*` could be an order", "write each path out")
    } else {
        Ok(())
    }
}

fn check_lane(kind: &Lanes, name: &str) -> Result<()> {
    let remedy = match kind {
        Lanes::One => Err("all its calls share one budget, so set `default`".into()),
        Lanes::ByCode if is_plain_name(name) => Ok(()),
        Lanes::ByCode => Err("name a call by its code: letters, digits, `_` and `-`".into()),
        Lanes::Published(check) => check(name)
            .map_err(|advice| format!("{advice}, or set `default`, for all calls together")),
    };
    remedy.map_err(|remedy| Error::setup("the issuer has no such limit").remedy(remedy))
}
