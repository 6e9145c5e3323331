//! One slow issuer, one stuck client or a crowd of idle ones delays nobody else.

use bearerd_proto::{AccountState, Request, Token};

use crate::support::{FakeLs, Home};

#[test]
fn a_stalled_issuer_delays_no_other_account() {
    let (slow, quick) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&slow);
    home.add_account("_QUICK", &quick, 2);
    let _daemon = home.serve();
    slow.stall();
    let mut waiting = home.wire();
    waiting.request_token("ls", None);
    slow.wait_for_arrivals(1);

    assert!(quick.accepts(&home.wire().token("ls:quick").unwrap().access_token));
    let states: Vec<_> = home.status().accounts.iter().map(|account| account.state).collect();
    assert_eq!(states, [AccountState::Issuing, AccountState::Ready]);
    slow.release();
    assert!(slow.accepts(&waiting.reply::<Token>().unwrap().access_token));
}

#[test]
fn half_a_request_delays_nobody_and_can_be_finished() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let (mut slow, mut gone) = (home.wire(), home.wire());
    slow.send(r#"{"v":1,"op":"tok"#);
    gone.send(r#"{"v":1,"op":"sto"#);
    drop(gone);
    let token = home.token();
    assert_eq!(slow.ask(r#"en"}"#)["access_token"], token);
}

#[test]
fn a_client_that_never_reads_delays_nobody_and_not_the_stop() {
    use std::io::{ErrorKind, Write};

    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    let mut deaf = home.wire();
    // Writes stall once the daemon has stopped reading, because its own replies are stuck.
    #[cfg(unix)]
    deaf.stream().set_write_timeout(Some(std::time::Duration::from_millis(300))).unwrap();
    let requests = Request::Status.encode().repeat(1000);
    let stalled = (0..1000).find_map(|_| deaf.stream().write_all(&requests).err());
    let timed_out = if cfg!(windows) { ErrorKind::TimedOut } else { ErrorKind::WouldBlock };
    assert_eq!(stalled.expect("the daemon's buffers are bounded").kind(), timed_out);

    assert!(ls.accepts(&home.token()));
    home.stop();
    daemon.finish().success();
}

#[cfg(unix)]
mod at_the_descriptor_limit {
    use bearerd_proto::ErrorCode;

    use super::*;
    use crate::support::{BEARERD, Process, Signal, signal};

    const LIMIT: usize = 96;
    const CROWD: usize = LIMIT + 30;

    fn serve(home: &Home) -> Process {
        let script = format!(r#"ulimit -n {LIMIT}; exec "$0" serve"#);
        let mut daemon = Process::spawn(home.program("sh").args(["-c", &script, BEARERD]));
        daemon.wait_for_message("listening");
        daemon
    }

    #[test]
    fn idle_clients_starve_neither_issuance_nor_sqlite() {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        let _daemon = serve(&home);
        let early = home.client();
        early.status().unwrap();
        let mut crowd: Vec<_> = (0..CROWD).map(|_| home.wire()).collect();

        assert!(ls.accepts(&home.token()));
        assert_eq!(home.sealed_tokens().len(), 1);
        assert_eq!(crowd[0].reply::<Token>().unwrap_err().code, ErrorCode::Busy);
        assert_eq!(crowd[0].line(), None);
        assert_eq!(early.status().expect("the client connects again").warnings, [""; 0]);
    }

    #[test]
    fn a_client_evicted_before_its_first_turn_is_told_why() {
        let home = Home::empty();
        let daemon = serve(&home);
        // Frozen, it then finds the whole crowd at once.
        signal(daemon.pid(), Signal::STOP);
        let mut crowd: Vec<_> = (0..CROWD).map(|_| home.wire()).collect();
        signal(daemon.pid(), Signal::CONT);
        assert_eq!(crowd[0].reply::<Token>().unwrap_err().code, ErrorCode::Busy);
    }

    #[test]
    fn waiting_clients_starve_neither_issuance_nor_sqlite() {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        let _daemon = serve(&home);
        let (client, id) = (home.client(), home.account().id);
        ls.stall();
        let ask = |_| {
            let mut wire = home.wire();
            wire.request_token(&id, None);
            wire
        };
        let mut waiting: Vec<_> = (0..CROWD).map(ask).collect();
        assert_eq!(waiting[0].reply::<Token>().unwrap_err().code, ErrorCode::Busy);
        std::thread::scope(|scope| {
            let fetch = || client.token(&id).unwrap().access_token;
            let callers: Vec<_> = (0..CROWD).map(|_| scope.spawn(fetch)).collect();
            ls.release();
            assert!(callers.into_iter().all(|caller| ls.accepts(&caller.join().unwrap())));
        });
        assert_eq!((ls.counts().attempts, home.sealed_tokens().len()), (1, 1));
        assert_eq!(home.status().warnings, [""; 0]);
    }
}
