//! More accounts for a home, and a look at what it has stored.

use std::fs;
use std::path::{Path, PathBuf};

use bearerd::sandbox::Keys;
use rusqlite::Connection;

use super::{FakeLs, Home};

impl Home {
    /// Sets the variables with `suffix` to the keys with `number`, which `ls` then knows.
    pub fn add_account(&mut self, suffix: &str, ls: &FakeLs, number: u16) -> Keys {
        let keys = Keys::numbered(number);
        ls.register(&keys);
        self.set_account(suffix, ls, &keys);
        keys
    }

    /// Leaves the commands to come without the key and the secret of `ls`.
    pub fn drop_keys(&mut self) -> &mut Self {
        self.unset("LS_APPKEY").unset("LS_APPSECRETKEY")
    }

    /// Writes `config.toml`.
    pub fn configure(&self, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.paths().folder()).unwrap();
        fs::write(self.paths().config(), text).unwrap();
    }

    /// Stops the daemon, and returns once it is gone.
    #[track_caller]
    pub fn stop(&self) {
        self.run(&["stop"]).success();
    }

    /// Opens `path`, making the daemon's folder if there is none yet.
    pub fn database(&self, path: impl AsRef<Path>) -> Connection {
        fs::create_dir_all(self.paths().folder()).unwrap();
        Connection::open(path).unwrap()
    }

    /// The sealed token of each row in the cache that has one.
    pub fn sealed_tokens(&self) -> Vec<Vec<u8>> {
        let cache = self.database(self.paths().token_cache());
        let query = cache.prepare("SELECT sealed FROM bearerd_tokens WHERE sealed IS NOT NULL");
        query.unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Every file, socket and folder under `HOME`.
    pub fn entries(&self) -> Vec<PathBuf> {
        entries(self.root())
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let with_descendants = |path: PathBuf| {
        let below = if path.is_dir() { entries(&path) } else { Vec::new() };
        std::iter::once(path).chain(below)
    };
    children.flat_map(with_descendants).collect()
}

/// Fails unless `text` holds each of `phrases`.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is missing from:\n{text}");
    }
}
