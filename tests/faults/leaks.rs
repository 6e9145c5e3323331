//! Promises 1 and 7: what no reply and no file may hold, and who may read the files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use bearerd::sandbox::Keys;

use super::authority::REFRESH_STEM;
use super::world::World;
use crate::secrecy::forms;
use crate::support::FakeBroker;

/// What all numbered keys have in common, in every encoding. An LS token holds its app
/// key in base64.
fn stem(key: &str) -> Vec<String> {
    forms(key.split('0').next().unwrap())
}

static SECRETS: LazyLock<Vec<String>> =
    LazyLock::new(|| [stem(&Keys::default().secret), forms(&FakeBroker::secret()[..21])].concat());
static APP_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| stem(&Keys::default().app_key));
static REFRESH_TOKENS: LazyLock<Vec<String>> = LazyLock::new(|| forms(REFRESH_STEM));

fn holds(text: &str, forms: &[String]) -> bool {
    forms.iter().any(|form| text.contains(form))
}

pub fn check_reply(world: &World, text: &str) {
    if holds(text, &SECRETS) || holds(text, &REFRESH_TOKENS) {
        world.ledger().violation(format!("a reply holds a secret: {text}"));
    }
}

pub fn check_files(world: &World) {
    let paths = world.home.paths();
    for path in world.home.entries() {
        // SQLite's journals come and go.
        let Ok(metadata) = fs::metadata(&path) else { continue };
        let bytes = fs::read(&path).unwrap_or_default();
        let (text, name) = (String::from_utf8_lossy(&bytes), path.to_string_lossy());
        let keeps_logins = name.starts_with(paths.credentials().to_str().unwrap());
        let is_private = path.parent().is_some_and(|parent| parent.starts_with(paths.folder()))
            && path != paths.config();
        let flaws = [
            (holds(&text, &SECRETS), "holds a secret"),
            (holds(&text, &APP_KEYS), "holds an app key"),
            (!keeps_logins && holds(&text, &REFRESH_TOKENS), "holds a refresh token"),
            (is_private && metadata.mode() & 0o077 != 0, "is open to other users"),
        ];
        for (_, flaw) in flaws.into_iter().filter(|&(found, _)| found) {
            world.ledger().violation(format!("{name} {flaw}"));
        }
    }
}
