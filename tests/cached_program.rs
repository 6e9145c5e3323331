//! No file is given the path of a program that lies in the cache of `uvx` or `npx`.

use std::fs;
use std::path::Path;

use crate::support::{BEARERD, Finished, Home, Process};

const URL: &str = "https://a.invalid/mcp";
const SERVERS: &str = r#"{"mcpServers": {"a": {"url": "https://a.invalid/mcp"}}}"#;

/// Runs the program from `folder`, with each of `markers` as an empty file in a folder above it.
fn run_from(home: &Home, folder: &str, markers: &[&str], arguments: &[&str]) -> Finished {
    // On the binary's file system, for the link.
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = root.path().join(folder).join(Path::new(BEARERD).file_name().unwrap());
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    fs::hard_link(BEARERD, &program).unwrap();
    for marker in markers {
        fs::write(root.path().join(marker), "").unwrap();
    }
    Process::spawn(home.program(program.to_str().unwrap()).args(arguments)).finish()
}

#[test]
fn a_cached_program_writes_no_entry_and_says_how_to_install() {
    let home = Home::empty();
    let file = home.root().join(".cursor/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, SERVERS).unwrap();
    let uv = ["uv/CACHEDIR.TAG", "uv/archive-v0/a/pyvenv.cfg"];
    for (folder, markers, remedy) in [
        ("uv/archive-v0/a/bin", &uv[..], "uv tool install bearerd"),
        ("_npx/a/node_modules/@bearerd/a/bin", &[], "npm install --global bearerd"),
    ] {
        for arguments in [
            &["setup", "cursor", URL][..],
            &["setup", "cursor", "--write", "--name", "b", URL],
            &["migrate", "--write"],
            &["service", "print"],
        ] {
            let said = run_from(&home, folder, markers, arguments).failure(78);
            assert!(said.contains(remedy), "{arguments:?}: {said}");
        }
        run_from(&home, folder, markers, &["--version"]).success();
    }
    assert_eq!(fs::read_to_string(file).unwrap(), SERVERS);
}

#[test]
fn an_installed_program_is_named_in_the_entry() {
    for folder in ["lib/node_modules/bearerd/node_modules/@bearerd/a/bin", "dlx/bin"] {
        let entry = run_from(&Home::empty(), folder, &[], &["setup", "cursor", URL]).success();
        assert!(entry.contains(folder.split('/').next().unwrap()), "{entry}");
    }
}
