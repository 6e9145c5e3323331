//! Windows's folder leaves AppData. The move is called directly, so that every system tests it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bearerd::former_folder::try_move;
use bearerd_proto::Paths;

use crate::support::{FakeLs, Home, assert_says};

const DATABASE: &[u8] = include_bytes!("formats/0.1.0/credentials.db");
const REAL: &str = "AppData/Local/bearerd";
const PRIVATE: &str = "AppData/Local/Packages/Claude_1/LocalCache/Local/bearerd";
const OWN: &str = ".bearerd";

fn at(home: &Home, folder: &str) -> PathBuf {
    home.root().join(folder).components().collect()
}

fn profile(home: &Home) -> Paths {
    Paths::in_profile(home.root(), &at(home, "AppData/Local"))
}

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(name), content).unwrap();
}

/// A folder as 0.1.0 left it.
fn released(home: &Home, folder: &str) -> PathBuf {
    let folder = at(home, folder);
    write(&folder, "credentials.db", DATABASE);
    write(&folder, "config.toml", "# mine");
    write(&folder, "bearerd.lock", "");
    folder
}

fn assert_whole(folder: &Path) {
    assert!(fs::read(folder.join("credentials.db")).unwrap() == DATABASE);
    assert_eq!(fs::read_to_string(folder.join("config.toml")).unwrap(), "# mine");
}

fn notes(paths: &Paths) -> String {
    try_move(paths).join("\n")
}

#[test]
fn the_folder_moves_once_and_the_pipe_and_the_cache_stay() {
    for former in [REAL, PRIVATE] {
        let home = Home::empty();
        let (former, paths) = (released(&home, former), profile(&home));
        assert_eq!(paths.folder(), former);
        assert_says(&notes(&paths), &["moved", OWN]);
        assert!(!former.exists());
        for paths in [paths, profile(&home)] {
            assert_eq!((paths.folder(), &*notes(&paths)), (&*at(&home, OWN), ""));
            assert_whole(paths.folder());
            assert_eq!(paths.pipe("S-1"), Paths::in_folder(&at(&home, REAL)).pipe("S-1"));
            assert_eq!(paths.token_cache(), at(&home, "AppData/Local/RedoxNet/LsOpenApi/token.db"));
        }
    }
}

#[test]
fn files_at_the_destination_are_kept_also_after_an_interruption() {
    let home = Home::empty();
    let (former, own) = (released(&home, REAL), at(&home, OWN));
    write(&former, "config.toml.unused", "from an interrupted move");
    write(&own, "config.toml", "new");
    write(&own, "ca.pem", "roots");
    assert_eq!(profile(&home).folder(), former);
    assert_says(&notes(&profile(&home)), &["as config.toml.unused.unused", "moved"]);
    assert_whole(&own);
    let kept = ["config.toml.unused", "config.toml.unused.unused", "ca.pem"];
    let kept = kept.map(|name| fs::read_to_string(own.join(name)).unwrap());
    assert_eq!(kept, ["from an interrupted move", "new", "roots"]);
}

#[test]
fn of_two_databases_the_last_used_moves_and_the_other_is_named() {
    for (older, newer) in [(REAL, PRIVATE), (PRIVATE, REAL)] {
        let home = Home::empty();
        let (older, newer) = (released(&home, older), released(&home, newer));
        let lock = fs::File::create(older.join("bearerd.lock"));
        lock.unwrap().set_modified(UNIX_EPOCH).unwrap();
        let left = format!("{} was left as it is", older.display());
        assert_says(&notes(&profile(&home)), &[&format!("moved {}", newer.display()), &left]);
        let again = notes(&profile(&home));
        assert!(again.contains(&left) && !again.contains("moved"), "{again}");
        assert_whole(&older);
        assert_whole(&at(&home, OWN));
    }
}

#[test]
fn a_move_that_fails_leaves_the_former_folder_in_use() {
    for (folder, obstacle) in [("", OWN), (REAL, "token.db")] {
        let home = Home::empty();
        let former = released(&home, REAL);
        write(&at(&home, folder), obstacle, "");
        assert_says(&notes(&profile(&home)), &["still using"]);
        assert_whole(profile(&home).folder());
        assert_eq!(profile(&home).folder(), former);
    }
}

#[test]
fn the_folder_stays_while_a_setting_names_a_file_in_it() {
    let home = Home::empty();
    let former = released(&home, REAL);
    let file = serde_json::json!(former.join("login.json"));
    write(&former, "config.toml", format!("[server.'http://127.0.0.1:1']\nstore.file = {file}"));
    assert_says(&notes(&profile(&home)), &["config.toml names a file in it"]);
    assert_eq!(profile(&home).folder(), former);
}

#[test]
fn the_folder_stays_while_a_daemon_or_a_holder_has_it() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    let former = released(&home, REAL);
    home.set("BEARERD_HOME", &former).run(&["start"]).success();
    let while_serving = notes(&profile(&home));
    home.set_account("", &ls, &Default::default()).run(&["start"]).success();
    let status = bearerd_client::Client::with(&Paths::in_folder(&former), home.launcher());
    crate::support::kill(status.unwrap().status().unwrap().pid);
    crate::support::wait_until("the daemon to die", || !notes(&profile(&home)).is_empty());
    let while_holding = notes(&profile(&home));
    home.run(&["stop"]).success();
    assert_eq!(while_serving, "");
    assert_says(&while_holding, &["a key holder has it open"]);
    assert!(!at(&home, OWN).exists());
}

#[cfg(windows)]
mod commands {
    use super::*;

    fn assert_login_and_slot(home: &Home) {
        assert!(home.status().accounts.iter().any(|it| it.id == "http://127.0.0.1:1/mcp"));
        let slot = home.wire().ask(r#"{"v":1,"op":"store_load","name":"notes"}"#);
        assert_eq!(slot["text"], "첫 줄\nsecond line\n");
    }

    #[test]
    fn the_first_start_moves_the_folder_and_says_so() {
        for former in [REAL, PRIVATE] {
            let mut home = Home::empty();
            let former = released(home.unset("BEARERD_HOME"), former);
            assert_says(&home.run(&["start"]).stderr, &["moved", "running"]);
            assert_login_and_slot(&home);
            assert!(!former.exists());
            assert_says(&fs::read_to_string(profile(&home).log()).unwrap(), &["moved"]);
        }
    }

    #[test]
    fn a_restart_from_the_former_folder_loses_no_login_slot_or_key() {
        let ls = FakeLs::start();
        let mut home = Home::with_keys(&ls);
        let former = released(home.unset("BEARERD_HOME"), REAL);
        // This keeps the first daemon where an earlier version's would be.
        write(&former, "token.db", "");
        let token = home.token();
        fs::remove_file(former.join("token.db")).unwrap();
        assert_says(&home.drop_keys().run(&["restart"]).stderr, &["still using"]);
        assert_login_and_slot(&home);
        assert_eq!((home.status().holders.len(), home.token()), (1, token));
        home.stop();
        assert_says(&home.run(&["start"]).stderr, &["moved"]);
        assert_login_and_slot(&home);
        assert_eq!((former.exists(), ls.arrivals()), (false, 1));
    }
}
