//! A stand-in `launchctl`. Only on macOS does the binary call one, so this is a unit test of
//! `lifecycle::service::launchd`.

use bearerd_proto::Paths;

use super::*;

/// After `bootout`, `print` finds the job twice more, and `bootstrap` fails for two calls more.
const LAUNCHCTL: &str = r#"#!/bin/sh
cd "${0%/*}"
[ "$1" = bootout ] && echo 4 > draining && rm loaded && exit
left=$(cat draining)
[ "$left" -gt 0 ] && echo $((left - 1)) > draining
case $1 in
print) [ -e loaded ] || [ "$left" -gt 2 ] ;;
bootstrap)
    [ "$left" -gt 0 ] && echo "Bootstrap failed: 5: Input/output error" >&2 && exit 5
    : > loaded ;;
esac
"#;

#[test]
#[cfg_attr(windows, ignore = "the stand-in is a shell script")]
fn a_job_that_is_still_draining_is_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    // By a child: a file that this process had open for writing may be too busy to run.
    let setup = r#"printf %s "$0" > launchctl; chmod 700 launchctl; echo 0 > draining"#;
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-c", setup, LAUNCHCTL]).current_dir(&folder).status().unwrap().success());
    let tool = folder.path().join("launchctl").display().to_string().leak();
    let manager = Box::leak(Box::new(Launchd { tool }));
    let (paths, home) = (Paths::in_folder(folder.path()), folder.path().into());
    let service = Service { manager, name: "bearerd".into(), paths, home };
    for _ in 0..2 {
        service.manager.register(&service).unwrap();
        assert!(folder.path().join("loaded").exists());
    }
    service.manager.unregister(&service).unwrap();
    assert!(!service.manager.is_active(&service));
}
