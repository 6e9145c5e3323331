//! Every read of a catalogue reaches the broker, and no other call of it does.

use bearerd_proto::CallKind::{Order, Other, Read};

use super::catalogue::{ALL, Catalogue, DBSEC, KIS, KIWOOM, LS, NH, TOSS};
use super::request::Request;
use super::scene::{BLOCKED, Scene, Way};

fn only_reads_pass(catalogue: &Catalogue) {
    let scene = Scene::at(catalogue, "");
    let (reads, changes) = catalogue.reads_and_changes();
    for read in reads {
        scene.assert_passes(&Request::of(catalogue, read), Way::BaseUrl);
    }
    for change in changes {
        for way in [Way::BaseUrl, Way::Proxy(catalogue.authority)] {
            let reply = scene.assert_blocked(&Request::of(catalogue, change), way);
            let json = reply.json();
            let [code, message] = catalogue.error_fields.map(|field| json.pointer(field));
            let is_failure =
                code.is_some_and(|code| !code.to_string().trim_matches(['"', '0']).is_empty());
            let says_so =
                message.and_then(|it| it.as_str()).is_some_and(|it| it.starts_with(BLOCKED));
            assert!(is_failure && says_so && reply.status == catalogue.blocked_status, "{reply:?}");
        }
    }
    let count = |kind| catalogue.calls().filter(|call| call.kind == kind).count();
    assert_eq!([Read, Order, Other].map(count), catalogue.counts);
}

#[test]
fn at_ls() {
    only_reads_pass(&LS);
}

#[test]
fn at_kis() {
    only_reads_pass(&KIS);
}

#[test]
fn at_kiwoom() {
    only_reads_pass(&KIWOOM);
}

#[test]
fn at_dbsec() {
    only_reads_pass(&DBSEC);
}

#[test]
fn at_nh() {
    only_reads_pass(&NH);
}

#[test]
fn at_toss() {
    only_reads_pass(&TOSS);
}

#[test]
fn the_manual_has_the_counts() {
    let page = include_str!("../../docs/read-only.md");
    for Catalogue { title, counts, .. } in ALL {
        let row = page.lines().find(|line| line.starts_with(&format!("| {title}")));
        let cells = row.unwrap_or_else(|| panic!("no row for {title}")).split('|');
        let stated: Vec<usize> = cells.flat_map(|cell| cell.trim().parse()).collect();
        assert_eq!(stated, counts, "{title}");
    }
}
