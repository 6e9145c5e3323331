//! An on-demand daemon's log has a bounded size.

use std::fs;

use crate::support::Home;

const LIMIT: u64 = 1 << 20;

#[test]
fn a_full_log_replaces_its_one_predecessor() {
    let mut home = Home::empty();
    home.set("BEARERD_LOG", "debug").run(&["start"]).success();
    let (log, mut wire) = (home.paths().log(), home.wire());
    let predecessor = log.with_extension("log.old");
    for filler in [b'a', b'b'] {
        fs::write(&log, vec![filler; LIMIT as usize - 500]).unwrap();
        for _ in 0..20 {
            wire.token("nobody").unwrap_err();
        }
        let old = fs::read(&predecessor).unwrap();
        assert!(old[0] == filler && old.len() as u64 <= LIMIT);
        assert!(log.metadata().unwrap().len() < 4096);
    }
    let is_log = |path: &&std::path::PathBuf| path.to_string_lossy().contains("bearerd.log");
    assert_eq!(home.entries().iter().filter(is_log).count(), 2);
}
