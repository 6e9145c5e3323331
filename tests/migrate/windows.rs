//! Entries and files as they are on Windows.

use std::fs::OpenOptions;
use std::os::windows::fs::OpenOptionsExt;

use serde_json::{Value, json};
use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;

use super::{
    CODEX, CODEX_SAMPLE, CURSOR, CURSOR_SAMPLE, URL, parsed, save, servers, text, token,
    with_servers, write,
};
use crate::support::{Home, Process, assert_says};

fn through_cmd(arguments: &[&str], env: &Value) -> Value {
    json!({ "command": "cmd", "args": ([&["/c", "npx", "-y"], arguments].concat()), "env": env })
}

/// Starts `entry` as a host does, and gives its output.
#[track_caller]
fn start(home: &Home, entry: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = home.program(&word(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(word));
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, it)| (name, word(it))));
    Process::spawn(&mut command).finish().success().trim().into()
}

/// Puts an `npx` on the path that prints its arguments and `variable`.
fn install_npx(home: &mut Home, variable: &str) {
    let shim = save(home, "Program Files/nodejs/npx.cmd", &format!("@echo %* %{variable}%\r\n"));
    home.set("PATH", shim.parent().unwrap());
}

#[test]
fn files_under_appdata_move_and_are_named_by_their_usual_paths() {
    for (is_redirected, roaming) in [(false, r"AppData\Roaming"), (true, "사용자 자료")] {
        let mut home = Home::empty();
        if is_redirected {
            let folder = home.root().join(roaming);
            home.set("APPDATA", folder);
        }
        let files = [
            (format!(r"{roaming}\Claude\claude_desktop_config.json"), "mcpServers"),
            (format!(r"{roaming}\Code\User\mcp.json"), "servers"),
        ];
        let original = |key: &str| {
            let file = json!({ key: { "a": through_cmd(&["mcp-remote", URL], &json!({})) } });
            format!("{file:#}\n").replace('\n', "\r\n")
        };
        files.iter().for_each(|(name, key)| drop(save(&home, name, &original(key))));
        let said = write(&home);
        assert!(!said.contains(r"\\?\"), "{said}");
        for (name, key) in &files {
            assert_says(&said, &[name]);
            assert_eq!(parsed(&home, name)[key]["a"]["args"], json!(["mcp", URL]));
            let written = text(&home, name);
            assert_eq!(written.matches('\n').count(), written.matches("\r\n").count());
            assert!(!written.contains(r"\\?\"), "{written}");
        }
        home.run(&["migrate", "--undo"]).success();
        files.iter().for_each(|(name, key)| assert_eq!(text(&home, name), original(key)));
    }
}

#[test]
fn a_server_behind_cmd_and_npx_still_gets_its_arguments_and_its_token() {
    let env = json!({ "GITHUB_TOKEN": "local-token", "GITHUB_HOST": "git.invalid" });
    let direct = json!({ "command": "npx", "args": ["-y", "@acme/git"], "env": env });
    for entry in [through_cmd(&["@acme/git"], &env), direct] {
        let mut home = with_servers(&json!({ "a": entry }));
        install_npx(&mut home, "GITHUB_TOKEN");
        write(&home);
        assert!(!text(&home, CURSOR).contains("local-token"));
        assert_eq!(token(&home, "https://git.invalid"), "local-token");
        assert_eq!(start(&home, &servers(&home)["a"]).replace('"', ""), "-y @acme/git local-token");
    }
}

#[test]
fn a_brokers_keys_are_found_in_any_case_and_the_server_gets_stand_ins() {
    let ls = crate::support::FakeLs::start();
    let keys = bearerd::sandbox::Keys::default();
    let env = json!({
        "ls_appkey": keys.app_key, "Ls_AppSecretKey": keys.secret, "LS_BASEURL": ls.origin(),
    });
    let mut home = with_servers(&json!({ "a": through_cmd(&["trader"], &env) }));
    install_npx(&mut home, "LS_APPSECRETKEY");
    assert_says(&write(&home), &["moves  a"]);
    let said = start(&home, &servers(&home)["a"]);
    let given = said.strip_prefix("-y trader ").unwrap();
    assert!(given.len() == keys.secret.len() && given != keys.secret, "{said}");
}

#[test]
fn a_file_that_its_host_holds_open_stops_the_whole_move() {
    let home = Home::empty();
    let paths = [save(&home, CODEX, CODEX_SAMPLE), save(&home, CURSOR, CURSOR_SAMPLE)];
    for path in paths {
        let _held = OpenOptions::new().read(true).share_mode(FILE_SHARE_READ).open(&path).unwrap();
        let refusal = home.run(&["migrate", "--write"]).failure(78);
        assert_says(&refusal, &["cannot write", path.file_name().unwrap().to_str().unwrap()]);
        assert_eq!([text(&home, CODEX), text(&home, CURSOR)], [CODEX_SAMPLE, CURSOR_SAMPLE]);
    }
    assert_says(&write(&home), &["moves  wiki"]);
}
