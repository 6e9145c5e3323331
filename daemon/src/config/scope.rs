//! Which entries a mistake disables.

use url::Position;

use super::address::ServerAddress;

/// The names of the file's top-level tables.
pub const TABLES: [&str; 4] = ["server", "issuer", "limits", "reads"];

/// A part of the file that works or fails as a whole. Names are in lower case.
#[derive(PartialEq)]
pub enum Entry {
    Server(ServerAddress),
    Issuer(String),
    Limits(String),
    Reads(String),
}

pub enum Scope {
    Entry(Entry),
    /// A section whose header names no entry, as `[servers."URL"]` does. It was meant for some
    /// entry, which must not run on defaults, so it disables each one that its text mentions.
    Mentions {
        text: String,
        is_about_a_server: bool,
    },
    /// The `[reads]` section, whose entries have no headers of their own.
    AllReads,
    File,
}

impl Scope {
    /// The scope of a mistake in `section`, under the nested `keys` as far as they are known.
    pub fn of(keys: &[String], section: &str) -> Self {
        let entry = match keys {
            [table, name, ..] => match table.as_str() {
                "server" => ServerAddress::parse(name, None).ok().map(Entry::Server),
                "issuer" => Some(Entry::Issuer(name.to_lowercase())),
                "limits" => Some(Entry::Limits(name.trim().to_lowercase())),
                "reads" => Some(Entry::Reads(name.trim().to_lowercase())),
                _ => None,
            },
            [table] if table == "reads" => return Self::AllReads,
            _ => None,
        };
        entry.map_or_else(|| Self::mentions(section), Self::Entry)
    }

    fn mentions(section: &str) -> Self {
        let lines = section.split(['\r', '\n']).filter(|line| !line.trim_start().starts_with('#'));
        let text = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        let header = text.trim_start().split(['\n', '=']).next().unwrap_or_default();
        let is_about_a_server = header.contains("://") || header.starts_with("[server");
        Self::Mentions { text, is_about_a_server }
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        match (self, entry) {
            (Self::File, _) => true,
            (Self::Entry(own), _) => own == entry,
            (Self::AllReads, _) => matches!(entry, Entry::Reads(_)),
            (Self::Mentions { text, .. }, Entry::Server(address)) => {
                text.contains(&address.url[Position::BeforeHost..Position::AfterPort])
            }
            (
                Self::Mentions { text, .. },
                Entry::Issuer(name) | Entry::Limits(name) | Entry::Reads(name),
            ) => {
                let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
                self.may_be_issuer() && words.any(|word| word == name)
            }
        }
    }

    pub fn may_be_server(&self) -> bool {
        !matches!(
            self,
            Self::Entry(Entry::Issuer(_) | Entry::Limits(_) | Entry::Reads(_)) | Self::AllReads
        )
    }

    pub fn may_be_issuer(&self) -> bool {
        match self {
            Self::File | Self::Entry(Entry::Issuer(_)) => true,
            Self::Entry(_) | Self::AllReads => false,
            Self::Mentions { is_about_a_server, .. } => !is_about_a_server,
        }
    }
}
