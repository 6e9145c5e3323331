//! Takes the user's name and the servers' URLs, whose paths can hold a key, out of the report.
//! Keys, tokens and proxy addresses are never put in.

use std::cmp::Reverse;
use std::env;
use std::path::Path;

use bearerd_client::transport;
use bearerd_proto::{HOME_VARIABLE, Paths, printable};

use crate::config::ServerAddress;

pub struct Redaction {
    /// Paths and URLs, each with the word to show instead. The longest comes first.
    places: Vec<(String, String)>,
    names: Vec<String>,
}

impl Redaction {
    pub fn new(paths: &Paths, logins: impl IntoIterator<Item = ServerAddress>) -> Self {
        // A pipe's name holds the user's SID.
        let pipe = transport::endpoint(paths).ok().filter(|pipe| pipe.starts_with(r"\\.\pipe\"));
        let home = env::home_dir();
        let places = [
            (pipe.as_deref(), "the pipe".into()),
            (paths.is_moved().then(|| paths.folder()), format!("${HOME_VARIABLE}")),
            (home.as_deref(), "~".into()),
        ];
        let spell = |(path, word): (Option<&Path>, String)| {
            let path = path.filter(|path| path.parent().is_some())?;
            Some((path.components().as_path().display().to_string(), word))
        };
        let login = ["USER", "LOGNAME", "USERNAME"].into_iter().filter_map(env::var_os);
        let names = login.chain(home.as_deref().and_then(Path::file_name).map(Into::into));
        let urls = logins.into_iter().map(|login| (login.unlabelled().shown(), "URL".into()));
        let mut places: Vec<_> = places.into_iter().filter_map(spell).chain(urls).collect();
        places.sort_by_key(|(text, _)| Reverse(text.len()));
        Self { places, names: names.filter_map(|name| name.into_string().ok()).collect() }
    }

    pub fn apply(&self, text: &str) -> String {
        let text = self
            .places
            .iter()
            .fold(text.into(), |text: String, (path, word)| replace_whole(&text, path, word));
        // Only in paths: a user called `daemon` or `key` must not garble the sentences.
        let anonymous = |word: &str| {
            let names = self.names.iter().filter(|_| word.contains(['/', '\\']));
            names.fold(word.into(), |word: String, name| replace_whole(&word, name, "USER"))
        };
        printable(&text.split(' ').map(anonymous).collect::<Vec<_>>().join(" "))
    }
}

/// Replaces `old` wherever it is not part of a longer word.
fn replace_whole(text: &str, old: &str, new: &str) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(old).filter(|_| !old.is_empty()) {
        let end = start + old.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            replaced.extend([&text[done..start], new]);
            done = end;
        }
    }
    replaced + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_goes_from_paths_and_sentences_stay() {
        let places = vec![("/home/key".into(), "~".into())];
        let redaction = Redaction { places, names: vec!["key".into(), String::new()] };
        assert_eq!(
            redaction.apply("a key in /home/key/a, /home/keys and /srv/key-data\x1b"),
            "a key in ~/a, /home/keys and /srv/USER-data "
        );
    }
}
