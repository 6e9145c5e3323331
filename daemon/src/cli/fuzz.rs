//! Anything that a user may paste as a token, or type as a time.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::calls::times;
pub use super::run::fuzz::names;
use super::token_input::{read_all, token_in};
use crate::fuzz::assert_printable;
use crate::http;

/// A token is a part of the input that fits a header, and each way to paste it gives the same.
pub fn pasted(input: &[u8]) {
    let read = |bytes: &[u8]| token_in(&read_all(bytes)?);
    let token = match read(input) {
        Ok(token) => token,
        Err(error) => return assert_printable(&error.message),
    };
    assert!(http::is_token(&token) && read_all(input).is_ok_and(|text| text.contains(&*token)));
    let header = format!("Authorization: Bearer \"{}\"\r\n", *token);
    let utf16: Vec<_> =
        format!("\u{feff}{header}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for form in [header.as_bytes(), &utf16] {
        assert_eq!(read(form).as_deref(), Ok(&*token));
    }
}

/// What `--until` makes of a text is never before what `--since` does, nor over a day after it.
pub fn time(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let now = Timestamp::from_second(1_800_000_000).expect("it is in range");
    let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").expect("it is a zone");
    let parse =
        |text: &str, is_end| times::parse(text, &now.to_zoned_datetime(zone.clone()), is_end);
    let (since, until) = (parse(&text, false), parse(&text, true));
    if let Some((since, until)) = since.zip(until) {
        assert!((0..=25 * 3_600_000).contains(&(until - since)));
    }
    // It can be written out exactly, as `calls --json` does, and typed again.
    if let Some(exact) = since.and_then(|time| Timestamp::from_millisecond(time).ok()) {
        assert_eq!(parse(&exact.to_string(), false), since);
    }
}
