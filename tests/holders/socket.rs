//! What a holder and its daemon say to each other holds no secret.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use bearerd::sandbox::Keys;

use super::replace;
use crate::secrecy::{assert_in_no_file, holds};
use crate::support::{FakeLs, Home, assert_says};

type Recording = Arc<Mutex<Vec<u8>>>;

/// Stands in for the socket of the test's own daemon, and records both directions.
fn record(home: &Home) -> Recording {
    let (recording, moved) = (Recording::default(), home.root().join("moved.sock"));
    fs::rename(home.endpoint(), &moved).unwrap();
    let (listener, shared) = (UnixListener::bind(home.endpoint()).unwrap(), recording.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(daemon) = UnixStream::connect(&moved) else { return };
            relay(client.try_clone().unwrap(), daemon.try_clone().unwrap(), shared.clone());
            relay(daemon, client, shared.clone());
        }
    });
    recording
}

fn relay(mut from: UnixStream, mut to: UnixStream, recording: Recording) {
    thread::spawn(move || {
        let mut buffer = [0; 16 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            recording.lock().unwrap().extend(&buffer[..count]);
            let _ = to.write_all(&buffer[..count]);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

#[test]
fn no_secret_crosses_the_socket_even_when_the_issuer_echoes_it() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    home.set("BEARERD_LOG", "trace").run(&["start"]).success();
    let recording = record(&home);

    let working = home.add_account("", &ls, 2);
    let token = replace(&home, &home.token());
    home.run(&["revoke", "ls"]).success();
    let echoed = home.add_account("", &ls, 3);
    ls.echo(500);
    home.run(&["token"]).failure(75);
    home.stop();

    let text = String::from_utf8(recording.lock().unwrap().clone()).unwrap();
    assert_says(&text, &[r#""op":"hold""#, r#""action":"revoke""#, "issuer_unavailable", &token]);
    for Keys { app_key, secret } in [working, echoed] {
        assert!(!holds(&text, &secret));
        assert_in_no_file(&home, &[&secret, &app_key, &token]);
    }
}
