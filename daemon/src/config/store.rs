//! The `store` setting: where a login's document is kept.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub enum StoreChoice {
    #[default]
    Database,
    Memory,
    File(PathBuf),
    Commands(StoreCommands),
}

/// The commands of a keychain. Each is a program and its arguments.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreCommands {
    pub load: Vec<String>,
    pub save: Vec<String>,
    /// What the commands need of the environment.
    #[serde(default)]
    pub variables: Vec<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`store` is \"database\", \"memory\", { file = \"/path\" } or \
                 { load = [\"program\", \"argument\"], save = [\"program\", \"argument\"] }"
)]
enum Written {
    Word(String),
    File { file: PathBuf },
    Commands(StoreCommands),
}

impl TryFrom<Written> for StoreChoice {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written {
            Written::Word(word) => match word.trim().to_lowercase().as_str() {
                "database" => Ok(Self::Database),
                "memory" => Ok(Self::Memory),
                _ => Err(r#"`store` is "database", "memory" or, for a file, { file = "/path" }"#),
            },
            Written::File { file } => Ok(Self::File(file)),
            Written::Commands(commands) => Ok(Self::Commands(commands)),
        }
    }
}

impl StoreChoice {
    /// Whether reading it can ask the user for something.
    pub fn may_prompt(&self) -> bool {
        matches!(self, Self::Commands(_))
    }

    /// Whether both name one file or keychain item, so that two logins would overwrite each other.
    pub(super) fn collides_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(ours), Self::File(theirs)) => ours == theirs,
            (Self::Commands(ours), Self::Commands(theirs)) => {
                ours.load == theirs.load || ours.save == theirs.save
            }
            _ => false,
        }
    }

    pub fn variables(&self) -> &[String] {
        match self {
            Self::Commands(commands) => &commands.variables,
            _ => &[],
        }
    }
}
