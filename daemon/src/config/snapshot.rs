//! The settings at one moment, with the mistakes that the file then had.

use std::collections::BTreeMap;

use bearerd_proto::{Error, Result};

use super::address::ServerAddress;
use super::issuer::{IssuerSettings, Limits};
use super::scope::{Entry, Scope};
use super::server::ServerSettings;
use super::store::StoreChoice;

/// The maps hold only entries that can be used: those with no mistake, and last good values.
/// An entry that is missing because of a mistake gives that mistake, never the defaults.
#[derive(Default)]
pub struct Config {
    pub(super) servers: BTreeMap<ServerAddress, ServerSettings>,
    pub(super) issuers: BTreeMap<String, IssuerSettings>,
    pub(super) limits: BTreeMap<String, Limits>,
    pub(super) reads: BTreeMap<String, Vec<String>>,
    /// In the order of their lines.
    pub(super) mistakes: Vec<(Scope, Error)>,
    /// The mistake in an entry whose last good value is in use, if there is such an entry.
    masked_mistake: Option<Error>,
}

impl Config {
    /// For a file of which nothing can be used.
    pub(super) fn unreadable(error: Error) -> Self {
        Self { mistakes: vec![(Scope::File, error)], ..Self::default() }
    }

    /// Drops each entry that a mistake may be in.
    pub(super) fn drop_mistaken(&mut self) {
        let is_sound = |entry| !self.mistakes.iter().any(|(scope, _)| scope.covers(&entry));
        self.servers.retain(|address, _| is_sound(Entry::Server(address.clone())));
        self.issuers.retain(|name, _| is_sound(Entry::Issuer(name.clone())));
        self.limits.retain(|name, _| is_sound(Entry::Limits(name.clone())));
        self.reads.retain(|name, _| is_sound(Entry::Reads(name.clone())));
    }

    /// Takes from `earlier` the value of each entry that now has a mistake. Added reads are not
    /// kept, since the edit may have been meant to take one away.
    pub(super) fn keep_last_good(&mut self, earlier: &Self) {
        let servers = self.last_good(&earlier.servers, Entry::Server);
        let issuers = self.last_good(&earlier.issuers, Entry::Issuer);
        let limits = self.last_good(&earlier.limits, Entry::Limits);
        self.servers.extend(servers);
        self.issuers.extend(issuers);
        self.limits.extend(limits);
    }

    fn last_good<K: Clone, V: Clone>(
        &mut self,
        earlier: &BTreeMap<K, V>,
        entry: fn(K) -> Entry,
    ) -> Vec<(K, V)> {
        let mut kept = Vec::new();
        for (key, value) in earlier {
            if let Err(mistake) = self.check(entry(key.clone())) {
                self.masked_mistake.get_or_insert(mistake);
                kept.push((key.clone(), value.clone()));
            }
        }
        kept
    }

    /// Fails with the first mistake that may be in `entry`.
    fn check(&self, entry: Entry) -> Result<()> {
        self.first_mistake(|scope| scope.covers(&entry))
    }

    fn first_mistake(&self, counts: impl Fn(&Scope) -> bool) -> Result<()> {
        let found = self.mistakes.iter().find(|(scope, _)| counts(scope));
        found.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// Every mistake in the file, each once.
    pub fn mistakes(&self) -> Vec<Error> {
        let mut errors: Vec<_> = self.mistakes.iter().map(|(_, error)| error.clone()).collect();
        errors.dedup();
        errors
    }

    /// The mistake in an entry that still works here by its last good value. Another process,
    /// such as the daemon after a restart, would not have that value.
    pub fn masked_mistake(&self) -> Option<&Error> {
        self.masked_mistake.as_ref()
    }

    /// The entry of this login, or else of its server, or else the defaults.
    pub fn server(&self, address: &ServerAddress) -> Result<ServerSettings> {
        if let Some(settings) = self.servers.get(address) {
            return Ok(settings.clone());
        }
        self.check(Entry::Server(address.clone()))?;
        if address.label().is_none() {
            return Ok(ServerSettings::default());
        }
        let mut settings = self.server(&address.unlabelled())?;
        // A file or a keychain item holds one login, so a second login cannot inherit it.
        if settings.store != StoreChoice::Memory {
            settings.store = StoreChoice::default();
        }
        Ok(settings)
    }

    pub fn servers(&self) -> impl Iterator<Item = (&ServerAddress, &ServerSettings)> {
        self.servers.iter()
    }

    /// Fails if a mistake may keep a server out of [`servers`](Self::servers).
    pub fn check_servers(&self) -> Result<()> {
        self.first_mistake(Scope::may_be_server)
    }

    pub fn issuers(&self) -> impl Iterator<Item = (&str, &IssuerSettings)> {
        self.issuers.iter().map(|(name, settings)| (name.as_str(), settings))
    }

    /// Fails if a mistake may keep an issuer out of [`issuers`](Self::issuers). Nobody can then
    /// tell which variables hold that issuer's secrets.
    pub fn check_issuers(&self) -> Result<()> {
        self.first_mistake(Scope::may_be_issuer)
    }

    /// Fails if a mistake may be in the entry of this issuer.
    pub fn check_issuer(&self, name: &str) -> Result<()> {
        self.check(Entry::Issuer(name.into()))
    }

    /// The limits that are set for an issuer, if any are.
    pub fn limits(&self, issuer: &str) -> Result<Option<&Limits>> {
        match self.limits.get(issuer) {
            None => self.check(Entry::Limits(issuer.into())).map(|()| None),
            limits => Ok(limits),
        }
    }

    pub fn all_limits(&self) -> impl Iterator<Item = (&str, &Limits)> {
        self.limits.iter().map(|(name, limits)| (name.as_str(), limits))
    }

    /// Fails at the first mistake in a `[limits.NAME]` entry whose name `counts`.
    pub fn check_limits(&self, counts: impl Fn(&str) -> bool) -> Result<()> {
        self.first_mistake(|it| matches!(it, Scope::Entry(Entry::Limits(name)) if counts(name)))
    }

    /// The calls that the user vouches for as reads at an issuer, each as `METHOD /path [CODE]`.
    pub fn reads(&self, issuer: &str) -> Result<&[String]> {
        self.check(Entry::Reads(issuer.into()))?;
        Ok(self.reads.get(issuer).map_or(&[], Vec::as_slice))
    }

    pub fn all_reads(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.reads.iter().map(|(name, reads)| (name.as_str(), reads.as_slice()))
    }

    /// The variables that the daemon may need.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.servers.values().flat_map(ServerSettings::variables)
    }
}
