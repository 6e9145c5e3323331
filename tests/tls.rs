//! The secret goes only to the origin that was named, and only once that has proved who it is.

use std::io::Read;
use std::net::TcpListener;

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
fn the_first_key_share_is_p_384_which_rustls_ranks_strongest() {
    let (ls, origin) = (FakeLs::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut home = Home::with_keys(&ls);
    home.set("LS_BASEURL", format!("https://{}", origin.local_addr().unwrap()));
    let _token = home.spawn(&["token"]);
    let (mut stream, mut head) = (origin.accept().unwrap().0, [0; 5]);
    stream.read_exact(&mut head).unwrap();
    let mut hello = vec![0; u16::from_be_bytes([head[3], head[4]]).into()];
    stream.read_exact(&mut hello).unwrap();
    // The extension `key_share` (51), with only a key of the group 24, of 97 bytes.
    assert!(memchr::memmem::find(&hello, &[0, 51, 0, 103, 0, 101, 0, 24, 0, 97]).is_some());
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

#[cfg(target_os = "linux")]
#[test]
fn a_caller_with_the_right_roots_is_served_whoever_started_the_daemon() {
    let authority = Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
    let mut home = Home::with_keys(&ls);
    assert_certificate_refused(&home, &ls);
    let token = home.set("SSL_CERT_FILE", authority.file()).token();
    home.unset("SSL_CERT_FILE").run(&["restart"]).success();
    assert!(ls.accepts(&home.run_with_input(&["token", "--refused"], &token).success()));
    assert_eq!(ls.arrivals(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_login_takes_the_roots_of_its_caller_too() {
    let authority = Authority::generate();
    let server =
        crate::support::ProtectedServer::on(FakeLs::over_tls(authority.certify("127.0.0.1")));
    let mut home = Home::empty();
    let message = home.run(&["login", &server.url()]).failure(TRY_LATER);
    assert!(message.contains("certificate"), "{message}");
    home.set("SSL_CERT_FILE", authority.file());
    home.spawn(&["login", &server.url()]).wait_for_message("log in at https://");
}
