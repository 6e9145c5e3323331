//! A daemon whose folder is gone can be neither reached nor stopped, so it leaves by itself.

use std::fs;
use std::path::Path;

use bearerd::clock::{HOUR, MINUTE};

use super::{keyless_daemon, only_holder, wait_for_exit};
use crate::support::{FakeLs, Timeline};

#[test]
fn an_idle_daemon_and_its_holder_leave_when_the_folder_is_deleted_or_renamed() {
    let deleted: fn(&Path) = |folder| fs::remove_dir_all(folder).unwrap();
    let renamed: fn(&Path) = |folder| fs::rename(folder, folder.with_extension("old")).unwrap();
    for displace in [deleted, renamed] {
        let ls = FakeLs::start();
        let home = keyless_daemon(&ls);
        home.token();
        let (daemon, holder) = (home.status().pid, only_holder(&home));
        crate::support::wait_until("the journals to go", || {
            !home.paths().folder().join("token.db-wal").exists()
        });
        displace(home.paths().folder());
        wait_for_exit(daemon);
        wait_for_exit(holder);
        assert!(!home.paths().folder().exists(), "the folder was made again");
    }
}

#[test]
fn a_daemon_leaves_when_a_folder_above_its_own_is_renamed() {
    let mut home = crate::support::Home::empty();
    home.unset("BEARERD_HOME").run(&["start"]).success();
    let daemon = home.status().pid;
    fs::rename(home.root().join(".local"), home.root().join(".local.old")).unwrap();
    wait_for_exit(daemon);
}

#[test]
fn a_daemon_whose_folder_was_renamed_does_not_kill_its_successors_token() {
    let time = Timeline::start(FakeLs::with_lifetime(HOUR));
    let (mut old, pid) = (time.home.wire(), time.home.status().pid);
    old.token("ls").unwrap();
    let folder = time.home.paths().folder();
    fs::rename(folder, folder.with_extension("old")).unwrap();
    time.ls.advance(56 * MINUTE);
    time.clock.advance(56 * MINUTE);
    let token = time.home.token();
    // A request makes the old daemon read its clock, if it is still there.
    let _ = std::io::Write::write_all(old.stream(), &bearerd_proto::Request::Status.encode());
    wait_for_exit(pid);
    assert!(time.ls.accepts(&token));
    assert_eq!(time.ls.arrivals(), 2);
}
