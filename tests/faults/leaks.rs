//! Promises 1 and 7: what no reply and no file may hold, and who may read the files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;

use bearerd::sandbox::Keys;

use super::authority::REFRESH_STEM;
use super::pastes::PASTED_STEM;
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
static PASTED_TOKENS: LazyLock<Vec<String>> = LazyLock::new(|| forms(PASTED_STEM));
/// How the access tokens of LS, of the other brokers and of the logins begin.
const TOKEN_STEMS: [&str; 4] =
    ["eyJ0eXAiOiJKV1Qi", "token-of-a-fake-broker", "accessOfTheFaultRun", PASTED_STEM];

pub fn holds_token(text: &str) -> bool {
    TOKEN_STEMS.iter().any(|stem| contains(text, stem))
}

fn holds(text: &str, forms: &[String]) -> bool {
    forms.iter().any(|form| contains(text, form))
}

/// `str::contains` would be compiled into this debug build, and take seconds over the files.
#[expect(unsafe_code)]
fn contains(text: &str, part: &str) -> bool {
    let (start, part_start) = (text.as_ptr().cast(), part.as_ptr().cast());
    // SAFETY: it only reads the two, within their lengths.
    !unsafe { libc::memmem(start, text.len(), part_start, part.len()) }.is_null()
}

pub fn check_reply(world: &World, text: &str) {
    if holds(text, &SECRETS) || holds(text, &REFRESH_TOKENS) {
        world.ledger().violation(format!("a reply holds a secret: {text}"));
    }
}

/// The call log is read only once the run is over, since it grows large.
pub fn check_files(world: &World) {
    let paths = world.home.paths();
    for path in [world.home.entries(), world.far.home.entries()].concat() {
        let is_call_log = path.file_stem().is_some_and(|stem| stem == "calls");
        if is_call_log && !world.over.load(SeqCst) {
            continue;
        }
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
            (!keeps_logins && holds(&text, &PASTED_TOKENS), "holds a pasted token"),
            (is_call_log && holds_token(&text), "holds a token"),
            (is_private && metadata.mode() & 0o077 != 0, "is open to other users"),
        ];
        for (_, flaw) in flaws.into_iter().filter(|&(found, _)| found) {
            world.ledger().violation(format!("{name} {flaw}"));
        }
    }
}
