//! `bearerd store`.

use std::io::{self, Read};

use bearerd_proto::{Done, Error, ErrorCode, MAX_SLOT_BYTES, Request, Result, Stored, check_slot};

use super::output;
use crate::lifecycle::Target;

/// As `grep` exits when it finds nothing. No failure has this code.
const EMPTY_SLOT: i32 = 1;

/// Keep a program's own credentials in a named slot
#[derive(clap::Args)]
pub struct Store {
    #[command(subcommand)]
    action: Action,
    /// Print the daemon's reply line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the slot's text as it was saved. Exits with 1 if the slot is empty
    Load(Slot),
    /// Replace the slot's text with stdin: UTF-8, up to 128 KiB
    Save(Slot),
    /// Empty the slot
    Clear(Slot),
}

#[derive(clap::Args)]
struct Slot {
    /// The slot's name, up to 256 bytes. Case matters
    name: String,
}

impl Store {
    pub fn run(self) -> Result<()> {
        let change = match self.action {
            Action::Load(Slot { name }) => return load(name, self.json),
            Action::Save(Slot { name }) => {
                input(&name).map(|text| Request::StoreSave { name, text })
            }
            Action::Clear(Slot { name }) => Ok(Request::StoreClear { name }),
        };
        let outcome = change.and_then(|request| Target::no_account()?.call::<Done>(&request));
        if self.json { output::json(outcome) } else { outcome.map(drop) }
    }
}

fn load(name: String, json: bool) -> Result<()> {
    let outcome = Target::no_account().and_then(|daemon| daemon.call(&Request::StoreLoad { name }));
    match outcome {
        outcome if json => output::json(outcome),
        Ok(Stored { text: Some(text) }) => output::write(text.as_bytes()),
        Ok(Stored { text: None }) => {
            output::say("that slot is empty");
            std::process::exit(EMPTY_SLOT)
        }
        Err(error) => Err(error),
    }
}

fn input(name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_SLOT_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Error::setup(format!("cannot read the text from stdin: {error}")))?;
    check_slot(name, bytes.len())?;
    String::from_utf8(bytes).map_err(|_| {
        Error::new(ErrorCode::BadRequest, "a slot holds UTF-8 text")
            .remedy("encode other data as base64")
    })
}
