//! `--undo`, after others have written the file.

use serde_json::json;

use super::{CODEX, CODEX_SAMPLE, CURSOR, CURSOR_SAMPLE, parsed, save, text, write};
use crate::support::{Home, assert_says};

#[test]
fn later_edits_are_kept_and_an_edited_entry_is_named() {
    let home = Home::empty();
    save(&home, CURSOR, CURSOR_SAMPLE);
    let mut expected = parsed(&home, CURSOR);
    write(&home);
    let mut rewritten = parsed(&home, CURSOR);
    rewritten["mcpServers"]["notes"]["args"] = json!(["mine"]);
    expected["mcpServers"]["notes"] = rewritten["mcpServers"]["notes"].clone();
    for file in [&mut rewritten, &mut expected] {
        file["starts"] = 2.into();
        file["mcpServers"]["wiki"]["timeout"] = 9.into();
    }
    save(&home, CURSOR, &rewritten.to_string());
    let said = home.run(&["migrate", "--undo"]).success();
    assert_says(&said, &["restored  tickets", "notes: it was edited since", "1-0.bak"]);
    assert_eq!(parsed(&home, CURSOR), expected);
    assert_eq!(text(&home, "bearerd/backups/1-0.bak"), CURSOR_SAMPLE);
}

#[test]
fn one_host_can_go_back_and_move_again() {
    let home = Home::empty();
    save(&home, CURSOR, CURSOR_SAMPLE);
    save(&home, CODEX, CODEX_SAMPLE);
    let original = parsed(&home, CODEX);
    write(&home);
    let (cursor, moved) = (text(&home, CURSOR), parsed(&home, CODEX));
    save(&home, CODEX, &(text(&home, CODEX) + "# later\n"));
    home.run(&["migrate", "codex", "--undo"]).success();
    assert_eq!((parsed(&home, CODEX), text(&home, CURSOR)), (original, cursor));
    assert_says(&text(&home, CODEX), &["# later"]);
    write(&home);
    assert_eq!(parsed(&home, CODEX), moved);
}
