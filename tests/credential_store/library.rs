//! The client crate's stores.

use std::{fs, thread};

use bearerd_client::{CredentialStore, DaemonStore, ErrorCode, FileStore};

use crate::support::Home;

#[test]
fn every_store_is_one_slot_of_opaque_text() {
    let home = Home::empty();
    let stores: [Box<dyn CredentialStore>; 3] = [
        Box::default(),
        Box::new(FileStore::new(home.root().join("a/b/slot")).unwrap()),
        Box::new(DaemonStore::new(home.client(), "-slot").unwrap()),
    ];
    for store in stores {
        assert_eq!(store.load().unwrap(), None);
        for text in [None, Some("{not json"), Some(""), Some("\u{feff} 한\0\r\n"), None] {
            store.save(text.map(String::from)).unwrap();
            assert_eq!(store.load().unwrap().as_deref(), text);
        }
    }
}

#[test]
fn the_default_store_shares_nothing() {
    Box::<dyn CredentialStore>::default().save(Some("text".into())).unwrap();
    assert_eq!(Box::<dyn CredentialStore>::default().load().unwrap(), None);
}

#[test]
fn a_file_store_needs_an_absolute_path() {
    for path in ["", "slot", "./slot", "~/slot", "/"] {
        assert_eq!(FileStore::new(path).err().unwrap().code, ErrorCode::BadSetup, "{path}");
    }
}

#[cfg(unix)]
#[test]
fn the_file_and_new_folders_are_private_and_other_folders_are_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let home = Home::empty();
    let path = home.root().join("a/b/slot");
    let open_up = |path| fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    open_up(home.root());
    let store = FileStore::new(&path).unwrap();
    store.save(Some("first".into())).unwrap();
    open_up(&path);
    store.save(Some("second".into())).unwrap();
    let modes =
        path.ancestors().take(4).map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700, 0o700, 0o755]);
}

#[test]
fn racing_writes_leave_one_whole_text_and_no_lock_or_draft() {
    let home = Home::empty();
    let path = home.root().join("slot");
    let store = FileStore::new(&path).unwrap();
    let texts = ["a", "b", "c", "d"].map(|letter| letter.repeat(50_000));
    store.save(Some(texts[0].clone())).unwrap();
    thread::scope(|scope| {
        let write = |text: &String| (0..5).for_each(|_| store.save(Some(text.clone())).unwrap());
        let writers = texts.each_ref().map(|text| scope.spawn(move || write(text)));
        // Windows cannot replace a file that another has open.
        while cfg!(unix) && !writers.iter().all(|writer| writer.is_finished()) {
            assert!(texts.contains(&fs::read_to_string(&path).unwrap()));
        }
    });
    assert!(texts.contains(&store.load().unwrap().unwrap()));
    assert_eq!(home.entries(), [path]);
}

#[test]
fn a_file_that_cannot_be_read_is_not_empty() {
    let home = Home::empty();
    let path = home.root().join("slot");
    let store = FileStore::new(&path).unwrap();
    for bytes in [vec![0xff], vec![b'x'; FileStore::MAX_BYTES + 1]] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(store.load().unwrap_err().code, ErrorCode::StoreUnreadable);
    }
    assert_eq!(
        FileStore::new(home.root()).unwrap().load().unwrap_err().code,
        ErrorCode::StoreUnreadable
    );
}
