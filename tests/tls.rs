//! The secret goes only to the origin that was named, and only once that has proved who it is.

use crate::support::{Authority, FakeLs, Home};

const TRY_LATER: i32 = 75;

/// Only on Linux does a variable choose the platform's roots.
#[cfg(target_os = "linux")]
fn trusting(authority: &Authority, ls: &FakeLs) -> Home {
    let mut home = Home::with_keys(ls);
    home.set("SSL_CERT_FILE", authority.file());
    home
}

#[track_caller]
fn assert_certificate_refused(home: &Home, ls: &FakeLs) {
    let message = home.run(&["token"]).failure(TRY_LATER);
    assert!(message.contains("certificate"), "{message}");
    assert_eq!(ls.arrivals(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_token_is_issued_over_tls() {
    let authority = Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
    assert!(ls.accepts(&trusting(&authority, &ls).token()));
    assert_eq!(ls.arrivals(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_relative_path_to_the_roots_means_the_callers_folder() {
    for (variable, path) in [("SSL_CERT_FILE", "roots/ca.pem"), ("SSL_CERT_DIR", "roots")] {
        let authority = Authority::generate();
        let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
        let mut home = Home::with_keys(&ls);
        std::fs::create_dir(home.root().join("roots")).unwrap();
        std::fs::copy(authority.file(), home.root().join("roots/ca.pem")).unwrap();
        assert!(ls.accepts(&home.set(variable, path).token()));
    }
}

#[test]
fn an_untrusted_certificate_is_refused() {
    let ls = FakeLs::over_tls(Authority::generate().certify("127.0.0.1"));
    assert_certificate_refused(&Home::with_keys(&ls), &ls);
}

#[cfg(target_os = "linux")]
#[test]
fn a_trusted_certificate_for_another_name_is_refused() {
    let authority = Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("other.invalid"));
    assert_certificate_refused(&trusting(&authority, &ls), &ls);
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = FakeLs::start();
    for status in [301, 302, 307, 308] {
        let ls = FakeLs::start();
        ls.reply_with(status, &[("location", &format!("{}/oauth2/token", elsewhere.origin()))], "");
        let message = Home::with_keys(&ls).run(&["token"]).failure(TRY_LATER);
        assert!(message.contains("redirect"), "{message}");
        assert_eq!((ls.arrivals(), elsewhere.arrivals()), (1, 0));
    }
}
