//! The daemon and its holders take nothing from the client that started them, and outlive it.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use bearerd_proto::HOME_VARIABLE;
use rustix::process::{Pid, kill_process_group};

use super::{only_holder, replace};
use crate::support::{BEARERD, FakeLs, Home, Process, Signal, wait_until};

/// Starts a daemon with no keys, and then a holder.
const TWO_HOSTS: &str = r#"env -u LS_APPKEY -u LS_APPSECRETKEY "$0" start && "$0" token"#;

#[test]
fn a_client_with_only_home_and_path_reaches_the_same_daemon() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.unset(HOME_VARIABLE);
    for name in ["XDG_RUNTIME_DIR", "XDG_DATA_HOME", "TMPDIR"] {
        let folder = home.root().to_owned();
        home.set(name, folder);
    }
    let token = home.token();
    let mut bare = home.command(&["token"]);
    bare.env_clear().env("HOME", home.root()).env("PATH", "/usr/bin:/bin");
    assert_eq!((Process::spawn(&mut bare).finish().success(), ls.arrivals()), (token, 1));
}

#[test]
fn killing_the_first_clients_process_group_spares_the_daemon_and_the_holder() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let script = format!("{TWO_HOSTS} && echo fetched >&2 && exec sleep 600");
    let mut host =
        Process::spawn(home.program("sh").args(["-c", &script, BEARERD]).process_group(0));
    host.wait_for_message("fetched");
    let before = (home.status().pid, only_holder(&home));
    let group = Pid::from_raw(host.pid().try_into().unwrap()).unwrap();
    kill_process_group(group, Signal::KILL).unwrap();

    assert!(ls.accepts(&replace(&home, &host.finish().stdout)));
    assert_eq!((home.status().pid, only_holder(&home)), before);
}

#[test]
fn no_pipe_of_the_client_stays_open() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let script = format!("exec 2>&1 7>&1; {TWO_HOSTS}");
    let mut shell = home.program("sh");
    let mut host = shell.args(["-c", &script, BEARERD]).stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = host.stdout.take().unwrap();
    let reader = std::thread::spawn(move || pipe.read_to_end(&mut Vec::new()));
    wait_until("the end of the pipe", || reader.is_finished());
    assert!(host.wait().unwrap().success());
    only_holder(&home);
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn only_listed_variables_are_passed_on() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("ANOTHER_PROGRAMS_PASSWORD", "hunter2").token();
    home.add_account("_FUTURES", &ls, 2);
    home.run(&["start"]).success();
    for (pid, key) in [(home.status().pid, "LS_APPKEY"), (only_holder(&home), "LS_APPKEY_FUTURES")]
    {
        let text = std::fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
        let names = text.split('\0').filter_map(|pair| Some(pair.split_once('=')?.0));
        let (ours, others): (Vec<_>, Vec<_>) = names.partition(|it| it.starts_with("LS_"));
        assert_eq!(others, [HOME_VARIABLE, "HOME", "PATH"]);
        assert!(ours.iter().filter(|name| name.starts_with("LS_APPKEY")).eq([&key]));
    }
}
