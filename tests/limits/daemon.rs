//! Many clients, each within the limits of one request, cannot fill the daemon's memory.

use std::io::Write;

use bearerd_proto::{Done, ErrorCode, MAX_LINE_BYTES};

use crate::support::{FakeLs, Home, memory_kib};

fn peak_mebibytes(pid: u32) -> u64 {
    memory_kib(pid, "VmHWM:") >> 10
}

#[test]
fn unfinished_lines_share_one_budget() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let daemon = home.serve();
    let mut bystander = home.wire();
    let token = bystander.token("ls").unwrap().access_token;
    let (before, most) = (peak_mebibytes(daemon.pid()), vec![b' '; MAX_LINE_BYTES - 100]);
    let mut holding: Vec<_> = (0..300).map(|_| home.wire()).collect();
    holding.iter_mut().for_each(|wire| wire.stream().write_all(&most).unwrap());

    assert_eq!(holding[299].ask(r#"{"v":1,"op":"status"}"#)["ok"], true);
    let grown = peak_mebibytes(daemon.pid()) - before;
    assert!(grown < 128, "{grown} MiB");
    assert_eq!(holding[0].reply::<Done>().unwrap_err().code, ErrorCode::Busy);
    assert_eq!(bystander.token("ls").unwrap().access_token, token);
}

#[test]
fn urls_without_a_login_are_not_kept() {
    let home = Home::empty().capped();
    let daemon = home.serve();
    let (mut wire, path) = (home.wire(), "p".repeat(4000));
    let mut ask = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            let refusal = wire.token(&format!("http://127.0.0.1:1/{path}{number}")).err().unwrap();
            assert_eq!(refusal.code, ErrorCode::LoginRequired);
        }
        peak_mebibytes(daemon.pid())
    };
    let (before, after) = (ask(0..600), ask(600..1600));
    assert!(after - before < 8, "from {before} to {after} MiB");
}
