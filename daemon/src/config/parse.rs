//! From the file's text to a [`Config`], one entry at a time, so that a mistake spoils no other.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use bearerd_proto::Error;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use super::address::ServerAddress;
use super::checks;
use super::issuer::{Rate, is_plain_name};
use super::mistake::Mistake;
use super::scope::{Scope, TABLES};
use super::server::ServerSettings;
use super::snapshot::Config;

const MAX_SERVERS: usize = 1000;
/// A text with more mistakes than this is hardly a configuration, and none of it is used.
const MAX_MISTAKES: usize = 100;

/// Finds the mistakes that only the issuers can tell, each with the nested keys that lead to it.
pub type IssuerCheck = fn(&Config) -> Vec<(Vec<String>, Error)>;

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

/// `path` is for messages.
pub fn parse(path: &Path, text: &str, check: IssuerCheck) -> Config {
    let (config, mistakes) = Default::default();
    let mut parser = Parser { path, text, starts: section_starts(text), config, mistakes };
    let readable = parser.without_syntax_errors();
    // What is left can still be wrong as a whole, as when two sections have the same header.
    let (root, errors) = DeTable::parse_recoverable(&readable);
    errors.into_iter().for_each(|error| parser.note_in_section(error.into()));
    for (table, entries) in root.get_ref() {
        parser.read_table(table, entries);
    }
    parser.publish_mistakes();
    for (keys, error) in check(&parser.config) {
        parser.note(&keys, Mistake::at_key(root.get_ref(), &keys, error));
    }
    parser.publish_mistakes();
    parser.config
}

struct Parser<'a> {
    path: &'a Path,
    text: &'a str,
    /// Where each section begins. A section is a header with the lines up to the next header.
    starts: Vec<usize>,
    config: Config,
    /// Each with the keys of its entry, and a place in the section that it spoils.
    mistakes: Vec<(Mistake, Vec<String>, usize)>,
}

impl Parser<'_> {
    fn section_at(&self, offset: usize) -> Range<usize> {
        let next = self.starts.partition_point(|&start| start <= offset);
        self.starts[next - 1]..self.starts.get(next).copied().unwrap_or(self.text.len())
    }

    fn note(&mut self, keys: &[String], mistake: Mistake) {
        self.mistakes.push((mistake.clone(), keys.into(), mistake.offset));
    }

    /// For a syntax error, whose entry only the header of its section can tell.
    fn note_in_section(&mut self, mistake: Mistake) {
        let header = self.text[self.section_at(mistake.offset)].split(['\r', '\n']).next();
        let root = header.and_then(|header| DeTable::parse(header).ok());
        let keys = root.iter().flat_map(|root| root.get_ref()).flat_map(|(table, entries)| {
            let names = entries.get_ref().as_table().into_iter().flat_map(DeTable::keys);
            [table].into_iter().chain(names).map(|key| key.get_ref().to_string())
        });
        self.note(&keys.collect::<Vec<_>>(), mistake);
    }

    /// The text with spaces in place of each section that has a syntax error. Sections are tried
    /// one by one, since an unclosed quote or bracket would swallow those that follow it.
    fn without_syntax_errors(&mut self) -> String {
        if DeTable::parse(self.text).is_ok() {
            return self.text.into();
        }
        let mut readable = String::new();
        for start in self.starts.clone() {
            let section = &self.text[self.section_at(start)];
            let Err(error) = DeTable::parse(section) else {
                readable += section;
                continue;
            };
            let mut mistake = Mistake::from(error);
            // An error at the section's very end is still its own, and not the next one's.
            mistake.offset = start + mistake.offset.min(section.trim_end().len().saturating_sub(1));
            self.note_in_section(mistake);
            readable += &" ".repeat(section.len());
        }
        readable
    }

    fn read_table(&mut self, table: &Key<'_>, entries: &Value<'_>) {
        let kind: &str = table.get_ref();
        let entries = entries.get_ref().as_table();
        let Some(entries) = entries.filter(|_| TABLES.contains(&kind)) else {
            let error = Error::setup("unknown setting")
                .remedy("put it in an entry of `server`, `issuer`, `limits` or `reads`");
            let mistake = Mistake::at(table, error);
            // A misspelt table may have several sections, each meant for another entry.
            let places = entries.into_iter().flat_map(DeTable::keys).chain([table]);
            let notes = places.map(|key| (mistake.clone(), Vec::new(), key.span().start));
            return self.mistakes.extend(notes);
        };
        for (name, value) in in_order(entries) {
            let outcome = match kind {
                "server" => self.read_server(name, value),
                "issuer" => self.read_issuer(name, value),
                "reads" => deserialize(value)
                    .and_then(|reads| insert_in_lower_case(&mut self.config.reads, name, reads)),
                _ => self.read_limits(name, value),
            };
            if let Err(mistake) = outcome {
                self.note(&[kind.into(), name.get_ref().to_string()], mistake);
            }
        }
    }

    fn read_server(&mut self, url: &Key<'_>, value: &Value<'_>) -> Result<(), Mistake> {
        let refuse = |cause, remedy| Err(Mistake::at(url, Error::setup(cause).remedy(remedy)));
        let address =
            ServerAddress::parse(url.get_ref(), None).map_err(|error| Mistake::at(url, error))?;
        let settings: ServerSettings = deserialize(value)?;
        checks::server(&settings).map_err(|(keys, rule)| Mistake::under(value, &keys, rule))?;
        let servers = &mut self.config.servers;
        if servers.len() == MAX_SERVERS {
            return refuse("more than 1000 servers", "remove some");
        }
        if servers.contains_key(&address) {
            return refuse("an earlier entry is for the same URL", "merge the two");
        }
        let sharer = servers.iter().find(|(_, other)| other.store.collides_with(&settings.store));
        if let Some((other, _)) = sharer {
            // Nothing tells whose login the store holds, so neither entry may use it.
            let rule = "an earlier entry has the same store, and each login needs its own";
            let (mistake, other) = (Mistake::under(value, &["store"], rule), other.to_string());
            self.note(&["server".into(), other], mistake.clone());
            return Err(mistake);
        }
        servers.insert(address, settings);
        Ok(())
    }

    fn read_issuer(&mut self, name: &Key<'_>, value: &Value<'_>) -> Result<(), Mistake> {
        if !is_plain_name(name.get_ref()) {
            return Err(Mistake::at(name, Error::setup("a name is letters, digits, `_` and `-`")));
        }
        let settings = deserialize(value)?;
        checks::issuer(&settings).map_err(|(keys, rule)| Mistake::under(value, &keys, rule))?;
        insert_in_lower_case(&mut self.config.issuers, name, settings)
    }

    fn read_limits(&mut self, name: &Key<'_>, value: &Value<'_>) -> Result<(), Mistake> {
        let no_table = Error::setup("expected limits under a [limits.NAME] line");
        let rates = value.get_ref().as_table().ok_or(Mistake::at(name, no_table))?;
        let mut limits = BTreeMap::new();
        for (lane, rate) in in_order(rates) {
            insert_in_lower_case(&mut limits, lane, deserialize::<Rate>(rate)?.0)?;
        }
        insert_in_lower_case(&mut self.config.limits, name, limits)
    }

    /// Gives the configuration the mistakes that were noted so far, and disables their entries.
    fn publish_mistakes(&mut self) {
        self.mistakes.sort_by_key(|(mistake, ..)| mistake.offset);
        let published = self.mistakes.iter().take(MAX_MISTAKES).map(|(mistake, keys, place)| {
            let scope = match self.mistakes.len() > MAX_MISTAKES {
                true => Scope::File,
                false => Scope::of(keys, &self.text[self.section_at(*place)]),
            };
            (scope, mistake.in_file(self.path, self.text))
        });
        self.config.mistakes = published.collect();
        self.config.drop_mistaken();
    }
}

/// The offsets of the text's start and of each header, also of one that has lost its bracket.
fn section_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut offset) = (vec![0], 0);
    for line in text.split_inclusive(['\r', '\n']) {
        let words = line.trim_start_matches(|c: char| !c.is_alphanumeric() && !"#\"'".contains(c));
        let names_table = words.split_once('.').is_some_and(|(first, _)| TABLES.contains(&first));
        if offset > 0 && (line.trim_start().starts_with('[') || names_table) {
            starts.push(offset);
        }
        offset += line.len();
    }
    starts
}

/// As the file has them, so that of two that clash the later one is reported.
fn in_order<'a, 'b>(table: &'a DeTable<'b>) -> Vec<(&'a Key<'b>, &'a Value<'b>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

fn deserialize<'a, T: Deserialize<'a>>(value: &Value<'a>) -> Result<T, Mistake> {
    T::deserialize(ValueDeserializer::from(value.clone())).map_err(|error| Mistake {
        offset: error.span().unwrap_or(value.span()).start,
        ..error.into()
    })
}

fn insert_in_lower_case<T>(
    entries: &mut BTreeMap<String, T>,
    name: &Key<'_>,
    value: T,
) -> Result<(), Mistake> {
    if entries.insert(name.get_ref().to_lowercase(), value).is_some() {
        let cause = "an earlier entry has this name in another case";
        return Err(Mistake::at(name, Error::setup(cause).remedy("merge the two")));
    }
    Ok(())
}
