//! `setup --write`.

use serde_json::json;

use super::{CODEX, CODEX_SAMPLE, CURSOR, URL, parsed, save, servers, text, with_servers};
use crate::support::{Home, assert_says};

#[test]
fn an_entry_is_added_to_a_file_or_makes_one_and_can_be_taken_back() {
    let home = Home::empty();
    save(&home, CODEX, CODEX_SAMPLE);
    for (host, file, key) in [("codex", CODEX, "mcp_servers"), ("cursor", CURSOR, "mcpServers")] {
        home.run(&["setup", host, URL, "--name", "mine", "--write"]).success();
        assert_eq!(parsed(&home, file)[key]["mine"]["args"], json!(["mcp", URL]));
        home.run(&["migrate", "--undo"]).success();
        assert_eq!(parsed(&home, file)[key].get("mine"), None);
    }
    assert_eq!(text(&home, CODEX), CODEX_SAMPLE);
}

#[test]
fn only_a_named_entry_is_replaced_and_it_keeps_its_variables() {
    let home = with_servers(&json!({ "a": { "command": "x", "env": { "A": "b" }, "timeout": 5 } }));
    assert_says(&home.run(&["setup", "cursor", URL, "--write"]).failure(78), &["--name a"]);
    home.run(&["setup", "cursor", URL, "--write", "--name", "a"]).success();
    let entry = &servers(&home)["a"];
    let seen = json!([entry["args"], entry["env"]["A"], entry["timeout"]]);
    assert_eq!(seen, json!([["mcp", URL], "b", 5]));
}

#[test]
fn a_server_that_has_its_entry_under_another_name_gets_no_second() {
    let home = Home::empty();
    home.run(&["setup", "cursor", URL, "--write", "--name", "mine"]).success();
    assert_says(&home.run(&["setup", "cursor", URL, "--write"]).failure(0), &["already"]);
    assert_eq!(servers(&home).as_object().unwrap().len(), 1);
}

/// The local servers here are `sh` scripts.
#[cfg(unix)]
mod existing {
    use serde_json::Value;

    use super::*;
    use crate::support::{BEARERD, Finished};

    fn setup(home: &Home, host: &str, flags: &[&str]) -> Finished {
        save(home, "ls/server.sh", "");
        home.run(&[&["setup", host, "--write"], flags, &["--", "sh", "ls/server.sh"]].concat())
    }

    fn unwrapped() -> Value {
        json!({ "command": "/bin/sh", "args": ["./ls/server.sh"], "env": { "LS_APPKEY": "key" } })
    }

    fn wrapped(flags: &[&str]) -> Value {
        let arguments = [&["run"], flags, &["--", "sh", "ls/server.sh"]].concat();
        json!({ "command": BEARERD, "args": arguments })
    }

    #[test]
    fn an_unwrapped_entry_is_wrapped_where_it_is_and_can_be_taken_back() {
        let other = json!({ "command": "sh", "args": ["other.sh"] });
        let before = json!({ "mine": unwrapped(), "other": other });
        let home = with_servers(&before);
        let said = setup(&home, "cursor", &[]).failure(0);
        assert!(said.contains("`mine`") && !said.contains("add the server's keys"), "{said}");
        let after = servers(&home);
        let arguments = json!(["run", "--read-only", "--", "/bin/sh", "./ls/server.sh"]);
        assert_eq!((&after["mine"]["args"], &after["other"]), (&arguments, &other));
        assert_eq!(after["mine"]["env"]["LS_APPKEY"], "key");
        assert_eq!(after.as_object().unwrap().len(), 2);

        assert_says(&setup(&home, "cursor", &[]).failure(0), &["has that already"]);
        home.run(&["migrate", "--undo"]).success();
        assert_eq!(servers(&home), before);
    }

    #[test]
    fn the_entries_of_projects_are_wrapped_too() {
        let home = Home::empty();
        let table = json!({ "mcpServers": { "mine": unwrapped() } });
        let root = home.root().to_str().unwrap();
        save(&home, ".claude.json", &json!({ "projects": { root: table } }).to_string());
        save(&home, ".mcp.json", &table.to_string());
        setup(&home, "claude-code", &[]).success();
        let own = parsed(&home, ".claude.json")["projects"][root].take();
        for table in [own, parsed(&home, ".mcp.json")] {
            assert_eq!(table["mcpServers"]["mine"]["args"][1], "--read-only");
        }
    }

    #[test]
    fn wrapped_entries_keep_their_flags_and_only_a_named_one_gets_to_trade() {
        let [paper, real] = ["--account=ls:paper", "--account=ls"];
        let home = with_servers(&json!({ "paper": wrapped(&[paper]), "real": wrapped(&[real]) }));
        setup(&home, "cursor", &[]).success();
        for (name, flag) in [("paper", paper), ("real", real)] {
            assert_eq!(servers(&home)[name]["args"], wrapped(&["--read-only", flag])["args"]);
        }
        assert_says(&setup(&home, "cursor", &["--allow-orders"]).failure(78), &["--name"]);
        setup(&home, "cursor", &["--allow-orders", "--name", "paper", paper]).success();
        let first_flags = ["paper", "real"].map(|name| servers(&home)[name]["args"][1].take());
        assert_eq!(first_flags, [paper, "--read-only"]);
    }

    #[test]
    fn a_new_name_leaves_no_entry_that_trades_without_a_word() {
        let alike = json!({ "command": "sh", "args": ["ls/server.sh", "--real"] });
        let home = with_servers(&json!({ "old": unwrapped(), "alike": alike }));
        let said = setup(&home, "cursor", &["--name", "new"]).failure(0);
        assert_says(&said, &["`alike`", "can still trade", "add the server's keys"]);
        let after = servers(&home);
        assert_eq!([&after["old"]["args"][1], &after["new"]["args"][1]], ["--read-only"; 2]);
        assert_eq!(after["alike"], alike);
    }

    #[test]
    fn a_server_of_another_folder_or_repository_is_left_alone() {
        let home = Home::empty();
        let (uv, uvx) = (executable(&home, "uv"), executable(&home, "uvx"));
        let [ours, other] = ["ls", "weather"].map(|name| {
            let file = save(&home, &format!("{name}/server.py"), "");
            file.parent().unwrap().to_str().unwrap().to_owned()
        });
        let in_folder = |folder| vec![&*uv, "--directory", folder, "run", "server"];
        let repositories = ["git+ssh://git@a.invalid/ls", "git+ssh://git@a.invalid/weather"];
        for (asked, present, folder, is_same) in [
            (in_folder(&ours), in_folder(&other), ".", false),
            (in_folder(&ours), vec![&*uv, "run", "server"], &*other, false),
            (in_folder(&ours), vec![&*uv, "run", "server"], &*ours, true),
            (vec![&*uvx, repositories[0]], vec![&*uvx, repositories[1]], ".", false),
            (vec![&*uvx, "ls-mcp"], vec![&*uvx, "ls-mcp@2"], &*other, true),
        ] {
            let entry = json!({ "command": present[0], "args": present[1..], "cwd": folder });
            save(&home, CURSOR, &json!({ "mcpServers": { "old": entry } }).to_string());
            home.run(&[&["setup", "cursor", "--write", "--"], &asked[..]].concat()).success();
            assert_eq!(servers(&home)["old"] != entry, is_same, "{present:?} in {folder}");
        }
    }

    #[test]
    fn a_script_that_is_not_there_is_refused() {
        let home = with_servers(&json!({}));
        let uv = executable(&home, "uv");
        save(&home, "proj/server.py", "");
        let setup =
            |command: &[&str]| home.run(&[&["setup", "cursor", "--write", "--"], command].concat());
        for command in
            [&["sh", "server.py"][..], &[&uv, "--directory", "other", "run", "server.py"]]
        {
            assert_says(&setup(command).failure(78), &["cannot find `server.py`"]);
        }
        assert_eq!(servers(&home), json!({}));
        setup(&[&uv, "--directory", "proj", "run", "server.py"]).success();
        setup(&["sh", "-c", "cd proj && python3 ls.py"]).success();
        setup(&[&executable(&home, "npx"), "chart.js"]).success();
    }

    #[test]
    fn no_entry_is_added_beside_an_unwrapped_one_with_keys_unless_it_is_named() {
        for arguments in [&["my proj/server.sh"][..], &["-m", "ls_mcp"]] {
            let keys = json!({ "LS_APPKEY": "k", "LS_APPSECRETKEY": "s" });
            let before = json!({ "old": { "command": "sh", "args": arguments, "env": keys } });
            let home = with_servers(&before);
            save(&home, "my proj/server.sh", "");
            let said = setup(&home, "cursor", &[]).failure(78);
            assert_says(&said, &["`old`", "--name NEW"]);
            assert_eq!(servers(&home), before);

            let noted = setup(&home, "cursor", &["--name", "new"]).failure(0);
            assert_says(&noted, &["`old`", "can still trade"]);
            assert_eq!(servers(&home)["old"], before["old"]);

            let advised = said.split('`').find_map(|part| part.strip_prefix("bearerd setup "));
            let script = format!("'{BEARERD}' setup {}", advised.unwrap());
            assert!(home.program("sh").args(["-c", &script]).output().unwrap().status.success());
            assert_eq!(servers(&home)["old"]["args"][1], "--read-only");
        }
    }

    #[test]
    fn a_refusal_repeats_no_command_with_a_secret_or_a_variable_of_the_host() {
        for arguments in [&["other.sh", "--app-secret", "hidden"][..], &["${userHome}/hidden.sh"]] {
            let mut entry = unwrapped();
            entry["args"] = json!(arguments);
            let said = setup(&with_servers(&json!({ "old": entry })), "cursor", &[]).failure(78);
            assert_says(&said, &["`old`", "put `bearerd run --read-only --` before"]);
            assert!(!said.contains("hidden"), "{said}");
        }
    }

    fn executable(home: &Home, name: &str) -> String {
        let path = home.root().join(name);
        std::os::unix::fs::symlink("/bin/sh", &path).unwrap();
        path.to_str().unwrap().into()
    }

    #[test]
    fn no_flag_of_a_wrapped_entry_is_dropped() {
        let before = json!({ "mine": wrapped(&["--key-var=KEY", "--account=ls"]) });
        let home = with_servers(&before);
        assert_says(&setup(&home, "cursor", &["--account=ls"]).failure(78), &["--key-var"]);
        assert_eq!(servers(&home), before);
        setup(&home, "cursor", &["--account=ls", "--key-var=OTHER"]).success();
        assert_eq!(servers(&home)["mine"]["args"][3], "--key-var=OTHER");
    }

    #[test]
    fn an_entry_without_two_dashes_is_found() {
        let arguments = ["run", "--account", "ls", "sh", "ls/server.sh"];
        let home = with_servers(&json!({ "mine": { "command": BEARERD, "args": arguments } }));
        setup(&home, "cursor", &[]).success();
        let expected = wrapped(&["--read-only", "--account", "ls"]);
        assert_eq!(servers(&home)["mine"]["args"], expected["args"]);
    }

    #[test]
    fn the_account_of_a_new_entry_is_not_given_to_an_old_one() {
        let home = with_servers(&json!({ "real": unwrapped() }));
        let said = setup(&home, "cursor", &["--name", "paper", "--account=ls:paper"]).failure(0);
        assert_says(&said, &["`real`", "can still trade"]);
        assert_eq!(servers(&home)["real"], unwrapped());
    }

    #[test]
    fn a_container_that_a_shell_starts_is_not_called_read_only() {
        let arguments = ["setup", "cursor", "--", "sh", "-c", "cd /srv && docker run -i server"];
        assert_says(&Home::empty().run(&arguments).failure(78), &["container"]);
    }
}
