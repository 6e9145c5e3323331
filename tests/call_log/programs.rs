//! The programs that `status` lists for an account.

use bearerd_proto::ProgramStatus;

use super::{SHELL, scene};
use crate::run::server::Server;
use crate::support::{FakeLs, Home, wait_until};

#[test]
fn a_run_is_listed_while_it_lives_also_by_a_new_daemon() {
    let (_ls, home, trader, _) = scene(&[]);
    let reader = Server::start(&home, &["--read-only"]);
    let wait_for_runs = |read_only: &[bool]| {
        wait_until("the runs to be listed", || {
            let programs = home.account().programs;
            let mut listed: Vec<_> = programs.iter().map(|it| it.read_only).collect();
            listed.sort_unstable();
            listed == read_only && programs.iter().all(|it| it.name == SHELL && it.pid.is_some())
        });
    };
    wait_for_runs(&[false, true]);
    home.run(&["restart"]).success();
    wait_for_runs(&[false, true]);
    trader.run.kill();
    wait_for_runs(&[true]);
    reader.run.finish_input();
    wait_for_runs(&[]);
}

#[test]
fn a_plain_caller_is_listed_from_its_fetch_until_a_while_after_it_has_left() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.run(&["start"]).success();
    assert_eq!(home.account().programs, []);
    let mut wire = home.wire();
    wire.token("ls").unwrap();
    let [ProgramStatus { name, pid, read_only }] = home.account().programs.try_into().unwrap();
    assert!(name.starts_with("bearerd-") && pid == Some(std::process::id()) && !read_only);
    drop(wire);
    wait_until("it to be dropped from the list", || home.account().programs.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_that_runs_the_token_command_is_listed_by_its_own_name() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    std::fs::write(home.root().join("bot.sh"), r#""$1" token; "$1" status --json >&2; true"#)
        .unwrap();
    let mut script = home.program("sh");
    script.args(["bot.sh", crate::support::BEARERD]);
    let status = crate::support::Process::spawn(&mut script).finish().stderr;
    assert!(status.contains(r#""programs":[{"name":"sh bot.sh","#), "{status}");
}
