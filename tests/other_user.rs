//! Only the same OS user gets in, and a client talks only to a daemon of its own user or root.
//!
//! Linux keeps credentials for each thread, so one thread of a root test can be the stranger.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;

use bearerd_client::AsyncClient;
use bearerd_proto::{ErrorCode, HOME_VARIABLE, SOCKET_VARIABLE};
use rustix::process::Uid;

use crate::support::{BEARERD, FakeLs, Home, PATIENCE, Process, assert_says};

const NOBODY: u32 = 65534;

fn as_stranger<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let stranger = || {
        rustix::thread::set_thread_uid(Uid::from_raw(NOBODY)).expect("this test needs root");
        work()
    };
    std::thread::scope(|scope| scope.spawn(stranger).join().unwrap())
}

fn open_to_all(path: impl AsRef<std::path::Path>) {
    fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn the_daemon_refuses_another_user_even_through_a_loosened_socket() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let (token, socket) = (home.token(), home.endpoint());
    open_to_all(home.root());
    let error = as_stranger(|| UnixStream::connect(&socket)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);

    open_to_all(home.paths().folder());
    open_to_all(&socket);
    let mut stream = as_stranger(|| UnixStream::connect(&socket)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The daemon may have closed the connection already.
    let _ = stream.write_all(b"{\"v\":1,\"op\":\"token\"}\n{\"v\":1,\"op\":\"stop\"}\n");
    let mut heard = String::new();
    if let Err(error) = stream.read_to_string(&mut heard) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    assert!(!heard.contains(r#""ok":true"#) && !heard.contains(&token), "{heard}");
    assert_eq!(home.account().fetches, 1);
}

#[tokio::test]
#[ignore = "needs root; .ci/privileged runs it"]
async fn clients_tell_another_users_socket_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    fs::create_dir(home.paths().folder()).unwrap();
    open_to_all(home.root());
    open_to_all(home.paths().folder());
    let impostor = as_stranger(|| UnixListener::bind(home.endpoint())).unwrap();

    assert_eq!(home.client().status().unwrap_err().code, ErrorCode::WrongUser);
    let client = AsyncClient::with(home.paths(), home.launcher()).unwrap();
    assert_eq!(client.status().await.unwrap_err().code, ErrorCode::WrongUser);
    let said = home.run_with_input(&["token", "--refused"], "a-token").failure(78);
    assert_says(&said, &["another user", "--user"]);

    impostor.set_nonblocking(true).unwrap();
    let callers = impostor.incoming().map_while(Result::ok);
    let heard: Vec<_> = callers.map(|caller| std::io::read_to_string(caller).unwrap()).collect();
    assert!(heard.len() >= 3 && heard.iter().all(String::is_empty), "{heard:?}");
    assert_eq!(ls.arrivals(), 0);
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_containers_root_is_told_to_be_the_daemons_user_and_that_works() {
    let (host, mut container) = (Home::empty(), Home::empty());
    open_to_all(host.root());
    // The build's folder may be closed to others.
    let program = host.root().join("program");
    Process::spawn(host.program("cp").arg(BEARERD).arg(&program)).finish().success();
    let as_owner = |home: &Home, command: &str| {
        Process::spawn(
            home.program(program.to_str().unwrap())
                .arg(command)
                .uid(NOBODY)
                .gid(NOBODY)
                .current_dir("/"),
        )
    };
    let mut daemon = as_owner(&host, "serve");
    daemon.wait_for_message("listening");

    let assert_advice = |container: &Home| {
        let (status, doctor) = (container.run(&["status"]).failure(78), container.run(&["doctor"]));
        for said in [status, doctor.stdout] {
            assert!(said.contains("--user") && !said.contains("chown"), "{said}");
        }
    };
    container.set(SOCKET_VARIABLE, host.paths().folder().join("socket/bearerd.sock"));
    assert_advice(&container);
    assert_says(&as_owner(&container, "status").finish().success(), &[&daemon.pid().to_string()]);
    // Some mount the whole folder.
    assert_advice(container.unset(SOCKET_VARIABLE).set(HOME_VARIABLE, host.paths().folder()));
}

/// A service manager may call `listen()` as root for a daemon of any user.
#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_client_takes_a_socket_of_its_own_user_or_of_root() {
    let home = Home::empty();
    open_to_all(home.root());
    let (own, roots) = (home.root().join("own"), home.root().join("roots"));
    let _listeners =
        [as_stranger(|| UnixListener::bind(&own)), UnixListener::bind(&roots)].map(Result::unwrap);
    open_to_all(&roots);
    for socket in [&own, &roots] {
        as_stranger(|| bearerd_client::transport::connect(socket)).unwrap();
    }
}
