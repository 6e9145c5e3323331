//! The values of the variables: tidied, checked, and made into one account's keys.
//!
//! An error names the variable and never shows its value: a secret may be in the wrong one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::rc::Rc;

use bearerd_proto::{Error, Identity, Result, account_id, key_hash, mask, printable, tidy};
use url::Url;

use super::account::{EnvironmentAccount, Market};
use crate::http::{is_loopback, safe_url};
use crate::issuer::issuance::{Issuer, KeyPair, Origins};
use crate::issuer::variables::Variables;
use crate::os;
use crate::secret::{SealingKey, Secret};

const MAX_VALUE_BYTES: usize = 4096;
/// Set by `run` for its server: `KEY=ID` for each stand-in key, with spaces between.
pub const STAND_INS: &str = "BEARERD_STAND_INS";
/// Set by `sandbox` for its command: the folder of its daemon.
pub const IN_SANDBOX: &str = "BEARERD_SANDBOX";

/// A copy of the process's environment.
#[derive(Default)]
pub struct Values {
    by_name: BTreeMap<String, OsString>,
    /// For a usual variable, the one that its value came from. An error names that one.
    aliases: BTreeMap<String, String>,
}

impl Values {
    pub fn of_process() -> Self {
        Self::of(std::env::vars_os())
    }

    pub fn of(variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let named = |(name, value): (OsString, _)| {
            Some((os::variable_name(name.into_string().ok()?), value))
        };
        Self { by_name: variables.filter_map(named).collect(), ..Self::default() }
    }

    pub fn with_aliases(mut self, aliases: BTreeMap<String, String>) -> Self {
        for (usual, own) in &aliases {
            self.by_name.extend(self.by_name.get(own).cloned().map(|value| (usual.clone(), value)));
        }
        Self { aliases, ..self }
    }

    /// The error "`variable` is `what`".
    fn mistake(&self, variable: &str, what: &str, remedy: &str) -> Error {
        let variable = printable(self.aliases.get(variable).map_or(variable, String::as_str));
        Error::setup(format!("{variable} is {what}")).remedy(remedy).variable(variable)
    }

    fn parse_url(&self, name: &str, text: &str) -> Result<Url> {
        safe_url(text).map_err(|flaw| self.mistake(name, flaw.what, flaw.remedy))
    }

    /// `""` and each `_NAME` that follows the name of the key or the secret.
    pub fn suffixes(&self, variables: &Variables) -> BTreeSet<&str> {
        self.suffixes_of(variables, [&variables.key, &variables.secret])
    }

    /// The same for two `wanted` of the `variables`.
    pub fn suffixes_of(&self, variables: &Variables, wanted: [&String; 2]) -> BTreeSet<&str> {
        let Variables { key, secret, market, origin } = variables;
        // One name may begin another, as `ACME` begins `ACME_SECRET`. The longest is the one meant.
        let rests = self.by_name.keys().filter_map(|name| {
            let begun = [key, secret, market, origin].into_iter().filter(|&s| name.starts_with(s));
            let start = begun.max_by_key(|start| start.len())?;
            wanted.contains(&start).then(|| &name[start.len()..])
        });
        rests.filter(|rest| rest.is_empty() || (rest.starts_with('_') && rest.len() > 1)).collect()
    }

    /// The mistake, if a key is set only under a name that differs in letter case or `_`.
    pub fn misspelt_key(&self, variables: &Variables) -> Option<Error> {
        let Variables { key, secret, .. } = variables;
        let letters = |name: &str| name.replace('_', "").to_uppercase();
        let is_like_key = |name: &&String| letters(name) == letters(key) && self.is_set(name);
        let name = self.by_name.keys().find(is_like_key).filter(|_| !self.is_set(key))?;
        let remedy = format!("set {key} and {secret}, unless `run --key-var` names it");
        Some(self.mistake(name, "not a name that bearerd reads", &remedy))
    }

    /// Whether it has a value, right or wrong.
    pub fn is_set(&self, name: &str) -> bool {
        self.get(name) != Ok(None)
    }

    /// The tidied value. An empty one counts as unset, as hosts write it for a field left blank.
    fn get(&self, name: &str) -> Result<Option<&str>> {
        let Some(raw) = self.by_name.get(name) else { return Ok(None) };
        let value =
            tidy(raw.to_str().ok_or_else(|| self.mistake(name, "not UTF-8 text", "set it again"))?);
        if value.contains("${") {
            Err(self.mistake(
                name,
                "an unexpanded ${...}",
                "define that variable where the host can see it",
            ))
        } else if value.len() > MAX_VALUE_BYTES {
            Err(self.mistake(name, "longer than 4096 bytes", "set it to the value alone"))
        } else if value.contains(char::is_control) {
            Err(self.mistake(
                name,
                "broken by a line break or a control character",
                "set it to the value alone",
            ))
        } else {
            Ok(Some(value).filter(|value| !value.is_empty()))
        }
    }

    /// Each stand-in key, with the id of its account.
    pub fn stand_ins(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs =
            self.by_name.get(STAND_INS).and_then(|pairs| pairs.to_str()).unwrap_or_default();
        pairs.split(' ').filter_map(|pair| pair.split_once('='))
    }

    /// The id of the account for which `key` stands in, if it does.
    fn account_behind(&self, key: &Secret) -> Option<String> {
        self.stand_ins().find(|(stand_in, _)| *stand_in == key.expose()).map(|(_, id)| id.into())
    }

    pub fn url(&self, name: &str) -> Result<Url> {
        self.parse_url(name, self.get(name)?.unwrap_or_default())
    }

    pub fn market(&self, name: &str) -> Result<Option<Market>> {
        let parse = |value: &str| match value.to_lowercase().as_str() {
            "real" | "prod" | "production" | "live" => Ok(Market::Real),
            "virtual" | "paper" | "mock" | "sandbox" | "test" => Ok(Market::Virtual),
            _ => Err(self.mistake(name, "not a market", "set it to `real` or `virtual`")),
        };
        self.get(name)?.map(parse).transpose()
    }

    /// Where the account's API is: its own base URL, the one with no suffix, or the issuer's.
    pub fn origin(
        &self,
        issuer: &dyn Issuer,
        variables: &Variables,
        market: Option<Market>,
    ) -> Result<Url> {
        let (usual, of_other_market) = match (issuer.origins(), market) {
            (Origins::One(origin), _) => (origin, None),
            (Origins::ByMarket { real, paper }, Some(Market::Real)) => (real.into(), Some(paper)),
            (Origins::ByMarket { real, paper }, Some(Market::Virtual)) => {
                (paper.into(), Some(real))
            }
            (Origins::ByMarket { .. }, None) => {
                let (what, remedy) =
                    ("not set, and has no default", "set it to `real` or `virtual`");
                return Err(self.mistake(&variables.market, what, remedy));
            }
        };
        // One who points the plain variable at a fake does not mean the other accounts to go live.
        let (has_own, plain) = (self.get(&variables.origin)?.is_some(), issuer.variables().origin);
        let name = if has_own { &variables.origin } else { &plain };
        let parse = |text| self.parse_url(name, text);
        let mut origin = parse(self.get(name)?.unwrap_or(&usual))?;
        origin.set_query(None);
        if of_other_market.map(parse).transpose()?.is_none_or(|other| other.host() != origin.host())
        {
            Ok(origin)
        } else if has_own {
            let market = printable(&variables.market);
            Err(self.mistake(
                name,
                &format!("not of the market that {market} names"),
                "unset or correct it",
            ))
        } else {
            parse(&usual)
        }
    }

    /// The account whose variables end in `suffix`, or `None` if its key and secret are blank.
    pub fn account(
        &self,
        issuer: &Rc<dyn Issuer>,
        suffix: &str,
    ) -> Result<Option<EnvironmentAccount>> {
        let plain = issuer.variables();
        let variables = plain.with_suffix(suffix);
        let secret = self.get(&variables.secret)?.map(Secret::new);
        let Some(key) = self.get(&variables.key)?.map(Secret::new) else {
            let lacking = format!("set, but {} is not", printable(&variables.key));
            return secret
                .map_or(Ok(None), |_| Err(self.mistake(&variables.secret, &lacking, "set both")));
        };
        if !key.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(self.mistake(
                &variables.key,
                "not a key, as it has spaces or letters that no key has",
                "set it to the key alone",
            ));
        }
        if !suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(self.mistake(
                &variables.key,
                "not a usable name",
                "keep to letters, digits and `_`",
            ));
        }
        let market = self.market(&variables.market)?;
        let origin = self.origin(&**issuer, &variables, market)?;
        // A shell's start-up file may set real keys again, for a user who thinks that all is fake.
        if self.is_set(IN_SANDBOX) && !is_loopback(&origin) {
            return Err(self.mistake(
                &variables.key,
                "the key of a real account, and this is `bearerd sandbox`",
                "start its shell without your settings: `bash --norc`, or `pwsh -NoProfile`",
            ));
        }
        let origin_text = origin.origin().ascii_serialization();
        // As an account of its own, a stand-in would take the real one's name, anew in each run.
        let behind = self.account_behind(&key);
        let secret = secret.filter(|_| behind.is_none());
        let identity = Identity {
            id: behind.unwrap_or_else(|| {
                account_id(issuer.name(), &(origin_text.clone() + &issuer.audience()), key.expose())
            }),
            name: account_name(&**issuer, suffix),
            issuer: issuer.name().into(),
            origin: origin_text,
            market: Some(market.unwrap_or(Market::Real).label().into()),
            key_hash: key_hash(key.expose()),
            masked_key: mask(key.expose()),
            rules: issuer.rules(),
        };
        let key_pair = secret.map(|secret| {
            let (issuer, variables) = (issuer.clone(), variables.clone());
            let sealing_key = SealingKey::derive(&key, &secret);
            Rc::new(KeyPair { issuer, variables, origin, key, secret, sealing_key })
        });
        Ok(Some(EnvironmentAccount { identity, variables, key_pair }))
    }
}

/// `ls:futures` for the suffix `_FUTURES` at LS.
pub fn account_name(issuer: &dyn Issuer, suffix: &str) -> String {
    format!("{}{}", issuer.name(), suffix.replacen('_', ":", 1).to_lowercase())
}

/// These name the brokers' own hosts, which no test of the binary may be pointed at.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::issuer::brokers::built_in;

    const REAL: &str = "https://openapi.koreainvestment.com:9443";
    const PAPER: &str = "https://openapivts.koreainvestment.com:29443";

    fn kis(suffix: &str, variables: &[(&str, &str)]) -> Result<Identity> {
        let keys = [("KIS_APP_KEY", "key"), ("KIS_APP_KEY_B", "key")];
        let all = keys.iter().chain(variables).map(|&(name, value)| (name.into(), value.into()));
        let (issuer, _) = built_in().into_iter().find(|(it, _)| it.name() == "kis").unwrap();
        Ok(Values { by_name: all.collect(), ..Values::default() }
            .account(&issuer, suffix)?
            .unwrap()
            .identity)
    }

    #[test]
    fn the_market_picks_the_origin_and_so_the_account() {
        let [real, paper] = ["real", "Paper"].map(|word| kis("", &[("KIS_MARKET", word)]).unwrap());
        assert_eq!((&*real.origin, &*paper.origin), (REAL, PAPER));
        assert_ne!(real.id, paper.id);
    }

    #[test]
    fn a_paper_account_never_goes_to_the_real_origin() {
        let inherited = kis("_B", &[("KIS_MARKET_B", "virtual"), ("KIS_BASE_URL", REAL)]);
        assert_eq!(inherited.unwrap().origin, PAPER);
        let own = kis("", &[("KIS_MARKET", "virtual"), ("KIS_BASE_URL", REAL)]).unwrap_err();
        assert!(own.message.starts_with("KIS_BASE_URL is not of the market that KIS_MARKET"));
    }
}
