//! Keeps a secret out of the replies of an origin that is sent it: an account's secret, or the real
//! token of a read-only run.
//!
//! Any 16 bytes in a row of it become `*`, so an echo that is cut short is caught too, and a body
//! keeps its length.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use hyper::HeaderMap;
use memchr::memmem;
use zeroize::Zeroizing;

use super::headers;

/// So many bytes in a row of the secret are masked. Such a piece is called a run here.
const RUN: usize = 16;
const WORD: usize = size_of::<u64>();

/// Finds the pieces of secrets in text.
pub struct Censor {
    /// Each secret as it is, as forms and JSON writers escape it, and as a header's name has it.
    spellings: Zeroizing<Vec<String>>,
    /// Every 8 bytes in a row of those, sorted.
    words: Zeroizing<Vec<u64>>,
    /// [`RUN`], or less for a shorter secret.
    run: usize,
}

impl Censor {
    /// It leaves out a secret so short that data would match it by chance. `None` if that is all.
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let secrets: Vec<_> = secrets.into_iter().filter(|text| text.len() >= WORD).collect();
        let run = secrets.iter().map(|text| text.len().min(RUN)).min()?;
        let spelled = |text: &str| {
            [
                text.to_owned(),
                url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
                text.replace('/', r"\/"),
                text.replace('=', r"\u003d"),
                text.replace('+', r"\u002B"),
                text.to_ascii_lowercase(),
            ]
        };
        let spellings = Zeroizing::new(secrets.into_iter().flat_map(spelled).collect::<Vec<_>>());
        let words = spellings.iter().flat_map(|text| text.as_bytes().windows(WORD)).map(word);
        let mut words = Zeroizing::new(words.collect::<Vec<_>>());
        words.sort_unstable();
        words.dedup();
        Some(Self { spellings, words, run })
    }

    pub fn finds_secret_in(&self, text: &[u8]) -> bool {
        self.runs(text).next().is_some()
    }

    pub fn drop_headers(&self, fields: &mut HeaderMap) {
        headers::drop_where(fields, |value| self.finds_secret_in(value));
    }

    /// How many of the last bytes of `text` may be the beginning of a run.
    fn open_end(&self, text: &[u8]) -> usize {
        let lengths = 1..self.run.min(text.len() + 1);
        lengths.take_while(|length| self.is_part(&text[text.len() - length..])).count()
    }

    fn is_part(&self, text: &[u8]) -> bool {
        self.spellings.iter().any(|secret| memmem::find(secret.as_bytes(), text).is_some())
    }

    /// Each run holds one of the words that are sampled, so most bytes are not looked up.
    fn runs(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let slack = self.run - WORD;
        let samples = text.windows(WORD).enumerate().step_by(slack + 1);
        let hits = samples.filter(|(_, sample)| self.words.binary_search(&word(sample)).is_ok());
        let near = hits.flat_map(move |(at, _)| at.saturating_sub(slack)..=at);
        near.map(|start| start..start + self.run)
            .filter(|range| text.get(range.clone()).is_some_and(|run| self.is_part(run)))
    }
}

/// What to censor of a token. The start of a JWT is that of others too, and is useless alone.
pub fn end_of_token(token: &str) -> &str {
    token.get(token.len().saturating_sub(2 * RUN)..).unwrap_or(token)
}

fn word(bytes: &[u8]) -> u64 {
    u64::from_ne_bytes(bytes.try_into().expect("windows are a word long"))
}

/// Censors one body, chunk by chunk. The end of a chunk is held back only if it spells a part of the secret.
pub struct Censoring {
    censor: Rc<Censor>,
    held: Vec<u8>,
    /// How much of `held` belongs to a run that was found in an earlier chunk.
    masked: usize,
}

impl Censoring {
    pub fn new(censor: Rc<Censor>) -> Self {
        Self { censor, held: Vec::new(), masked: 0 }
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn pass(&mut self, chunk: &[u8], is_last: bool) -> Bytes {
        let mut text = [&self.held, chunk].concat();
        let runs: Vec<_> = std::iter::once(0..self.masked).chain(self.censor.runs(&text)).collect();
        let cut = text.len() - if is_last { 0 } else { self.censor.open_end(&text) };
        self.held = text[cut..].to_vec();
        self.masked = runs.iter().map(|run| run.end.saturating_sub(cut)).max().unwrap_or(0);
        for run in runs {
            text[run].fill(b'*');
        }
        text.truncate(cut);
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_is_masked_wherever_chunks_part() {
        for secret in ["q7Zp/0aLm+Xw93kTTr8vB1nYc5Hd2sEu==", "8bytes!!", "elevenBytes"] {
            let censor = Rc::new(Censor::of([secret]).unwrap());
            let escaped = secret.replace('/', r"\/");
            let text = format!("before {secret} between {escaped}");
            let wanted = format!(
                "before {} between {}",
                "*".repeat(secret.len()),
                "*".repeat(escaped.len())
            );
            for size in 1..=text.len() {
                let mut censoring = Censoring::new(censor.clone());
                let mut passed: Vec<_> = text
                    .as_bytes()
                    .chunks(size)
                    .flat_map(|chunk| censoring.pass(chunk, false))
                    .collect();
                passed.extend(censoring.pass(b"", true));
                assert_eq!(String::from_utf8(passed).unwrap(), wanted, "in chunks of {size}");
            }
        }
    }
}
