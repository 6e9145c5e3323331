//! The origins at which programs reach issuers, and which accounts each of them is for.

use bearerd_proto::Identity;
use url::Url;

use super::api::{Api, AuthEndpoint};
use super::brokers::built_in;
use super::configured::{self, api_of};
use super::issuance::Origins;
use crate::config::Config;

/// An origin as a program addresses it. A call still goes to its account's own origin.
pub struct Site {
    pub origin: Url,
    pub api: &'static dyn Api,
    pub kind: SiteKind,
    /// The issuer's name and the origin of the accounts that it serves.
    served: Vec<(String, String)>,
    /// The paths at which the issuers of `config.toml` give tokens.
    token_paths: Vec<String>,
    broker: Option<Broker>,
}

/// What programs go to a site for.
#[derive(Clone, Copy, PartialEq)]
pub enum SiteKind {
    /// Calls, and usually tokens too.
    Api,
    Tokens,
    Websocket,
}

/// The built-in broker whose own site it is.
struct Broker {
    name: String,
    /// All the origins of its API.
    origins: Vec<String>,
    /// `None` if the site is for both markets.
    is_virtual: Option<bool>,
}

impl Site {
    /// Where the API of `account` is. `None` if that is no URL.
    pub fn of(account: &Identity, config: &Config) -> Option<Self> {
        Some(Self {
            origin: account.origin.parse().ok()?,
            api: api_of(&account.issuer),
            kind: SiteKind::Api,
            served: vec![(account.issuer.clone(), account.origin.clone())],
            token_paths: token_url(account, config).iter().map(|url| url.path().into()).collect(),
            broker: None,
        })
    }

    /// The built-in brokers' sites, and those of `accounts` that have TLS. No two share an origin.
    pub fn all<'a>(accounts: impl IntoIterator<Item = &'a Identity>, config: &Config) -> Vec<Self> {
        let of_account = |account| {
            let for_tokens = token_url(account, config).zip(Self::of(account, config));
            let for_tokens =
                for_tokens.map(|(origin, site)| Self { origin, kind: SiteKind::Tokens, ..site });
            Self::of(account, config).into_iter().chain(for_tokens)
        };
        let mut sites = Self::of_brokers();
        for site in accounts.into_iter().flat_map(of_account) {
            match sites.iter_mut().find(|known| known.origin.origin() == site.origin.origin()) {
                Some(known) => known.merge(site),
                None => sites.push(site),
            }
        }
        sites.retain(|site| site.origin.scheme() == "https");
        sites
    }

    fn merge(&mut self, other: Self) {
        self.served.extend(other.served);
        self.token_paths.extend(other.token_paths);
        if other.kind == SiteKind::Api {
            self.kind = SiteKind::Api;
        }
    }

    fn of_brokers() -> Vec<Self> {
        let mut sites = Vec::new();
        for (issuer, api) in built_in() {
            let by_market = match issuer.origins() {
                Origins::One(origin) => vec![(origin, None)],
                Origins::ByMarket { real, paper } => {
                    vec![(real.into(), Some(false)), (paper.into(), Some(true))]
                }
            };
            let origins: Vec<_> = by_market.iter().map(|(origin, _)| origin.clone()).collect();
            for (api_origin, is_virtual) in by_market {
                let websockets = api.websocket_origins().iter().filter(|it| it.1 == api_origin);
                let websockets = websockets.map(|&(origin, _)| (origin, SiteKind::Websocket));
                for (origin, kind) in [(&*api_origin, SiteKind::Api)].into_iter().chain(websockets)
                {
                    let name = issuer.name().to_owned();
                    sites.push(Self {
                        origin: origin.parse().expect("a broker's origin is a URL"),
                        api,
                        kind,
                        served: vec![(name.clone(), api_origin.clone())],
                        token_paths: Vec::new(),
                        broker: Some(Broker { name, origins: origins.clone(), is_virtual }),
                    });
                }
            }
        }
        sites
    }

    /// Whether a request that is addressed to it can be for `account`.
    pub fn serves(&self, account: &Identity) -> bool {
        let is_served = |(issuer, origin): &(String, String)| {
            *issuer == account.issuer && *origin == account.origin
        };
        self.served.iter().any(is_served) || self.stands_for_origin_of(account)
    }

    /// Whether `account` has a base URL in place of this broker's own, as that of a sandbox.
    /// A program with a hard-coded origin still names the broker's.
    pub fn stands_for_origin_of(&self, account: &Identity) -> bool {
        self.broker.as_ref().is_some_and(|broker| {
            broker.name == account.issuer
                && !broker.origins.contains(&account.origin)
                && broker.is_virtual.is_none_or(|it| it == account.is_virtual())
        })
    }

    /// Whether it gives the tokens of `account` though it does not take its calls.
    pub fn only_issues_for(&self, account: &Identity) -> bool {
        let is_real_origin =
            |it: &Broker| it.name == account.issuer && it.is_virtual == Some(false);
        self.api.issues_at_real_origin() && self.broker.as_ref().is_some_and(is_real_origin)
    }

    pub fn is_a_brokers(&self) -> bool {
        self.broker.is_some()
    }

    pub fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        let is_for_tokens = self.token_paths.iter().any(|known| known == path);
        is_for_tokens.then_some(AuthEndpoint::Token).or_else(|| self.api.auth_endpoint(path))
    }

    /// Its name or its address, without brackets.
    pub fn host(&self) -> &str {
        self.origin.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }
}

fn token_url(account: &Identity, config: &Config) -> Option<Url> {
    let issuer = configured::all(config).into_iter().find(|it| it.name() == account.issuer)?;
    issuer.token_url().cloned()
}
