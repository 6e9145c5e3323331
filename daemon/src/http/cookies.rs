//! A cookie jar that a server cannot fill without end.

use std::collections::HashSet;
use std::sync::Mutex;

use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::HeaderValue;
use url::Url;

/// RFC 6265 asks for room for 50 of this size.
const MAX_COOKIES: usize = 180;
const MAX_COOKIE_BYTES: usize = 4096;

/// The library's jar can neither count nor drop its cookies, so one too many empties it.
#[derive(Default)]
pub struct BoundedJar(Mutex<(Jar, HashSet<String>)>);

impl CookieStore for BoundedJar {
    fn set_cookies(&self, headers: &mut dyn Iterator<Item = &HeaderValue>, url: &Url) {
        let Ok(mut contents) = self.0.lock() else { return };
        for header in headers.filter(|header| header.len() <= MAX_COOKIE_BYTES) {
            let identity = identity(&String::from_utf8_lossy(header.as_bytes()), url);
            if contents.1.len() >= MAX_COOKIES && !contents.1.contains(&identity) {
                *contents = Default::default();
            }
            contents.1.insert(identity);
            contents.0.set_cookies(&mut std::iter::once(header), url);
        }
    }

    fn cookies(&self, url: &Url) -> Option<HeaderValue> {
        self.0.lock().ok()?.0.cookies(url)
    }
}

/// What a cookie shares with the one that it replaces: its name, and all that gives its scope.
fn identity(header: &str, url: &Url) -> String {
    let name = header.split('=').next().unwrap_or_default();
    let is_scope = |attribute: &&str| {
        let name = attribute.split('=').next().unwrap_or_default().trim();
        name.eq_ignore_ascii_case("path") || name.eq_ignore_ascii_case("domain")
    };
    let scope = header.split(';').skip(1).filter(is_scope);
    [name, url.path()].into_iter().chain(scope).collect::<Vec<_>>().join(";")
}
