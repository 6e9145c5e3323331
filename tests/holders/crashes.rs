//! Any of our processes may be killed or frozen at any step, and nobody has to step in.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use bearerd_proto::{AccountState, Action, ErrorCode, Instruction, Needed, encode_reply};

use super::{keyless_daemon, only_holder, process_state, replace, wait_for_exit};
use crate::support::{FakeLs, Home, Process, Signal, signal, wait_until};

/// How far an issuance has come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    NotAsked,
    AskedOfTheHolder,
    AtTheIssuer,
    IssuedButNotSaved,
    Saved,
}

const STEPS: [Step; 5] = [
    Step::NotAsked,
    Step::AskedOfTheHolder,
    Step::AtTheIssuer,
    Step::IssuedButNotSaved,
    Step::Saved,
];

fn freeze(pid: u32) {
    signal(pid, Signal::STOP);
    wait_until("the process to freeze", || process_state(pid) == Some('T'));
}

/// Holds an issuance at `step`, and gives the caller that waits for it.
fn reach(step: Step, home: &Home, ls: &FakeLs, victim: u32) -> Option<Process> {
    match step {
        Step::NotAsked => None,
        Step::AskedOfTheHolder => {
            freeze(only_holder(home));
            let caller = home.spawn(&["token"]);
            wait_until("the issuance", || home.account().state != AccountState::Idle);
            Some(caller)
        }
        Step::AtTheIssuer | Step::IssuedButNotSaved => {
            ls.stall();
            let caller = home.spawn(&["token"]);
            ls.wait_for_arrivals(1);
            if step == Step::IssuedButNotSaved {
                freeze(victim);
                ls.release();
                wait_until("the issuance", || ls.counts().attempts == 1);
            }
            Some(caller)
        }
        Step::Saved => {
            home.token();
            None
        }
    }
}

fn kill_at_each_step(choose_victim: fn(&Home) -> u32) {
    for step in STEPS {
        let ls = FakeLs::start();
        let home = keyless_daemon(&ls);
        home.run(&["start"]).success();
        let (holder, victim) = (only_holder(&home), choose_victim(&home));
        let caller = reach(step, &home, &ls, victim);
        signal(victim, Signal::KILL);
        wait_for_exit(victim);
        if victim != holder {
            signal(holder, Signal::CONT);
        }
        ls.release();

        let token = caller.unwrap_or_else(|| home.spawn(&["token"])).finish().success();
        assert!(ls.accepts(&token), "{step:?}");
        let lost = u64::from(matches!(step, Step::AtTheIssuer | Step::IssuedButNotSaved));
        assert_eq!(ls.arrivals(), 1 + lost, "{step:?}");
        assert!(ls.accepts(&replace(&home, &token)), "{step:?}");
    }
}

#[test]
fn a_holder_may_be_killed_at_each_step_of_an_issuance() {
    kill_at_each_step(only_holder);
}

#[test]
fn the_daemon_may_be_killed_at_each_step_of_an_issuance() {
    kill_at_each_step(|home| home.status().pid);
}

#[test]
fn a_dead_holders_token_still_serves_but_cannot_be_replaced() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    let token = home.client().token("ls").unwrap();
    signal(only_holder(&home), Signal::KILL);
    super::wait_for_no_holder(&home);
    assert_eq!(home.wire().token("ls").unwrap().access_token, token.access_token);
    assert_eq!(home.wire().refused(&token).unwrap_err().code, ErrorCode::UnknownAccount);
}

#[test]
fn a_holder_brings_its_keys_to_the_next_daemon_after_a_crash() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    let (token, holder) = (home.token(), only_holder(&home));
    home.kill_daemon();
    assert_eq!(home.drop_keys().token(), token);
    assert_eq!((only_holder(&home), ls.arrivals()), (holder, 1));
}

#[test]
fn a_frozen_holder_is_replaced_and_issues_nothing_when_it_thaws() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    home.run(&["start"]).success();
    let frozen = only_holder(&home);
    freeze(frozen);
    let token = home.token();
    assert_ne!(only_holder(&home), frozen);

    signal(frozen, Signal::CONT);
    wait_for_exit(frozen);
    assert!(ls.accepts(&token));
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn an_instruction_that_waited_out_a_freeze_is_not_carried_out() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    home.run(&["start"]).success();
    let holder = only_holder(&home);
    home.kill_daemon();

    // The test plays the daemon, since no signal can be timed to fall between a ping and its order.
    std::fs::remove_file(home.endpoint()).unwrap();
    let listener = UnixListener::bind(home.endpoint()).unwrap();
    let admit = || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        stream.write_all(&encode_reply(&Needed { needed: vec![0] })).unwrap();
        stream
    };
    let mut stream = admit();
    for number in 0..20 {
        freeze(holder);
        let order = Instruction { number, offer: 0, action: Action::Issue };
        stream.write_all(&encode_reply(&order)).unwrap();
        stream.shutdown(std::net::Shutdown::Both).unwrap();
        signal(holder, Signal::CONT);
        stream = admit();
    }
    drop((listener, stream));
    assert!(ls.accepts(&home.token()));
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn a_dropped_holder_that_thaws_is_taken_back_if_nobody_replaced_it() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    home.run(&["start"]).success();
    let frozen = only_holder(&home);
    freeze(frozen);
    assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::UnknownAccount);
    signal(frozen, Signal::CONT);
    assert_eq!(only_holder(&home), frozen);
    assert!(ls.accepts(&home.wire().token("ls").unwrap().access_token));
}

#[test]
fn stop_leaves_no_process_not_even_a_frozen_or_orphaned_holder() {
    for daemon_has_crashed in [false, true] {
        let ls = FakeLs::start();
        let mut home = keyless_daemon(&ls);
        home.token();
        home.add_account("", &ls, 2);
        home.token();
        let status = home.status();
        assert_eq!(status.holders.len(), 2);
        freeze(status.holders[0]);
        if daemon_has_crashed {
            home.kill_daemon();
        }
        home.stop();
        status.holders.into_iter().chain([status.pid]).for_each(wait_for_exit);
    }
}

#[test]
fn a_holder_leaves_when_the_folder_is_deleted() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    home.token();
    let holder = only_holder(&home);
    home.kill_daemon();
    std::fs::remove_dir_all(home.paths().folder()).unwrap();
    wait_for_exit(holder);
}
