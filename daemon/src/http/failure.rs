//! What to tell the user when a server could not be reached.

use std::error::Error as StdError;

use bearerd_proto::{Delivery, Error, printable};
use url::Url;

use crate::errors::unavailable;

/// The failure of a request to `url`.
pub fn failed(url: &Url, error: &reqwest::Error) -> Error {
    let unsent = error.is_connect() || error.is_builder();
    cannot_talk(url, error.source().filter(|_| !error.is_timeout())).delivery(if unsent {
        Delivery::NotSent
    } else {
        Delivery::Unanswered
    })
}

/// Names the origin and the root cause, of which a time-out has none. The layers between repeat the
/// whole URL, and explain nothing.
pub fn cannot_talk(url: &Url, cause: Option<&(dyn StdError + 'static)>) -> Error {
    let root = std::iter::successors(cause, |&cause| cause.source()).last();
    let cause =
        root.map_or_else(|| "no answer in time".into(), |root| printable(&root.to_string()));
    let origin = url.origin().ascii_serialization();
    unavailable(format!("cannot talk to {origin}: {cause}"))
        .remedy("check the network and the URL, or try again later")
}
