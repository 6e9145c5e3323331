//! The Rust client on the far side, where there is no program to run.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::time::Duration;
use std::{env, thread};

use bearerd_client::{Client, CredentialStore, DaemonStore, ErrorCode, Launcher};
use bearerd_proto::SOCKET_VARIABLE;

use super::Scene;
use crate::support::{Process, assert_says};

fn client(scene: &Scene) -> Client {
    let paths = scene.far.paths().clone().with_given_endpoint(&scene.socket);
    Client::with(&paths, Launcher::command(|| panic!("the program is run"))).unwrap()
}

#[test]
fn it_runs_nothing_and_carries_on_after_an_outage() {
    let mut scene = Scene::start();
    let (client, store) = (client(&scene), DaemonStore::new(client(&scene), "slot").unwrap());
    assert_eq!(client.token(" LS ").unwrap().access_token, scene.token);
    assert_says(&client.token("ls:other").unwrap_err().message, &["daemon's side"]);
    scene.cut();
    for error in [client.token("ls").unwrap_err(), store.load().unwrap_err()] {
        assert_eq!((error.code, error.retry_after), (ErrorCode::Busy, Some(1)));
        assert_eq!(error.variable.as_deref(), Some(SOCKET_VARIABLE));
    }
    scene.mend();
    assert_eq!(client.pace("ls", "t1102").unwrap().access_token, scene.token);
    assert_eq!(store.load().unwrap(), None);
}

#[test]
fn a_read_only_run_gives_a_stand_in_and_no_slot() {
    if env::var_os(SOCKET_VARIABLE).is_some() {
        let token = Client::new().unwrap().token("ls").unwrap();
        assert!(token.access_token.starts_with("bearerd-read-only-"));
        let slot = DaemonStore::new(Client::new().unwrap(), "slot").unwrap();
        return assert_says(&slot.load().unwrap_err().message, &["read-only"]);
    }
    let (scene, program) = (Scene::start(), env::current_exe().unwrap());
    let itself = [program.to_str().unwrap(), "forwarded::rust_client::a_read_only_run"];
    for home in [&scene.near, &scene.far] {
        let output = home.run(&[&["run", "--read-only", "--"][..], &itself].concat()).success();
        assert_says(&output, &["1 passed"]);
    }
}

/// It runs itself as a child, since a test cannot set its own variables.
#[test]
fn a_name_must_fit_the_variables() {
    if env::var_os(SOCKET_VARIABLE).is_some() {
        let token = Client::new().unwrap().token("ls");
        return println!("got {:?}", token.map(|it| it.access_token).map_err(|it| it.variable));
    }
    let mut scene = Scene::start();
    let (id, program) = (scene.near.account().id, env::current_exe().unwrap());
    scene.far.set("BEARERD_BIN", "/nowhere");
    let fetch = |variables: &[(&str, &str)]| {
        let mut command = scene.far.program(program.to_str().unwrap());
        command.args(["forwarded::rust_client::a_name_must_fit", "--nocapture"]);
        Process::spawn(command.envs(variables.iter().copied())).finish().success()
    };
    assert_says(&fetch(&[("LS_MARKET", "'Live'")]), &[&scene.token]);
    let gateway = ("LS_BASEURL", "http://127.0.0.1:1");
    for (name, value) in [("LS_MARKET", "paper"), ("LS_APPKEY", "other"), gateway] {
        assert_says(&fetch(&[(name, value)]), &[&format!("Err(Some({name:?}))")]);
    }
    let stand_ins = format!("other={id} ");
    let wrapped = [("LS_APPKEY", "other"), ("BEARERD_STAND_INS", &stand_ins), gateway];
    assert_says(&fetch(&wrapped), &[&scene.token]);
}

#[test]
fn a_reply_that_comes_late_does_not_lengthen_the_token() {
    let mut scene = Scene::start();
    scene.cut();
    let (socket, client) = (UnixListener::bind(&scene.socket).unwrap(), client(&scene));
    let fetch = thread::spawn(move || client.token("ls").unwrap());
    let (mut caller, mut asked) = (BufReader::new(socket.accept().unwrap().0), String::new());
    caller.read_line(&mut asked).unwrap();
    let reply = scene.near.wire().ask(asked.trim_end());
    // Longer than two clocks may differ and still count as one.
    thread::sleep(Duration::from_secs(4));
    writeln!(caller.get_mut(), "{reply}").unwrap();
    assert!(fetch.join().unwrap().expires_at <= reply["expires_at"].as_i64().unwrap());
}
