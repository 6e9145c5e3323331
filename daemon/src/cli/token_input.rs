//! Reads the token of `login --with-token`, in the forms in which people paste one.

use std::io::{self, IsTerminal, Read};

use bearerd_proto::{Error, Result, tidy};
use zeroize::Zeroizing;

use crate::config::ServerAddress;
use crate::oauth::pasted;

/// Room for the longest token in UTF-16, with a header's name before it.
const MAX_INPUT_BYTES: usize = 4 * pasted::MAX_BYTES;

/// From a hidden prompt if stdin is a terminal, and else from all of stdin.
pub fn read(address: &ServerAddress) -> Result<Zeroizing<String>> {
    let text = Zeroizing::new(match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Token for {} (hidden): ", address.shown()))
            .map_err(unreadable)?,
        false => read_all(io::stdin())?,
    });
    token_in(&text)
}

pub fn token_in(text: &str) -> Result<Zeroizing<String>> {
    let token = without_header(tidy(text));
    pasted::check(token).map(|()| Zeroizing::new(token.into()))
}

pub fn read_all(input: impl Read) -> Result<String> {
    let mut bytes = Zeroizing::new(Vec::new());
    input.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(pasted::too_long());
    }
    // It follows a byte order mark, as on the UTF-16 that PowerShell writes.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn unreadable(error: io::Error) -> Error {
    Error::setup(format!("cannot read the token: {error}")).remedy("pipe it to stdin")
}

/// What follows any `Authorization:` and `Bearer`.
fn without_header(text: &str) -> &str {
    let value = match text.split_once(':') {
        Some((name, value)) if tidy(name).eq_ignore_ascii_case("authorization") => tidy(value),
        _ => text,
    };
    match value.split_once(char::is_whitespace).unwrap_or((value, "")) {
        (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => tidy(token),
        _ => value,
    }
}
