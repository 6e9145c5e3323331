//! `bearerd service print`: each format, and paths that are hard to spell in it.

use bearerd::sandbox::Keys;

use crate::support::{BEARERD, FakeLs, Home, assert_says};

fn print(home: &Home, manager: &str) -> String {
    home.run(&["service", "print", "--manager", manager]).success()
}

fn home_in(folder: &str) -> Home {
    let mut home = Home::empty();
    home.set("BEARERD_HOME", folder);
    home
}

#[test]
fn no_format_holds_a_key_and_nothing_is_written() {
    let ls = FakeLs::start();
    let (home, keys) = (Home::with_keys(&ls), Keys::default());
    // A systemd unit cannot name a program with backslashes in its path.
    for manager in ["launchd", "Windows"].into_iter().chain(cfg!(unix).then_some("systemd")) {
        let text = print(&home, manager);
        assert_says(&text, &[std::path::absolute(BEARERD).unwrap().to_str().unwrap(), "serve"]);
        for absent in [keys.app_key.as_str(), &keys.secret, "LS_", "@\n", "@<"] {
            assert!(!text.contains(absent), "{absent} is in {text}");
        }
    }
    assert!(home.entries().is_empty());
}

#[test]
fn a_task_names_its_folder_unless_that_is_the_users_own() {
    let mut home = Home::empty();
    let folder = format!("--home \"{}\"", home.paths().folder().display());
    assert_says(&print(&home, "windows"), &[&folder]);
    assert!(!print(home.unset("BEARERD_HOME"), "windows").contains("--home"));
}

#[cfg(unix)]
#[test]
fn each_folder_has_a_service_of_its_own() {
    let mut home = Home::empty();
    assert_says(&print(&home, "systemd"), &["Requires=bearerd-", "BEARERD_HOME="]);
    let own = print(home.unset("BEARERD_HOME"), "systemd");
    assert_says(&own, &["Requires=bearerd.socket", "Type=notify", "RestartPreventExitStatus=78"]);
    assert!(!own.contains("BEARERD_HOME"));
}

#[cfg(unix)]
#[test]
fn a_unit_spells_each_path_as_its_setting_reads_it() {
    let home = home_in(r#"/a b/%h$x&"\@NAME@"#);
    let arguments = ["service", "print", "--manager=systemd", "--env-file", "/k e/%[1]*$y"];
    assert_says(
        &home.run(&arguments).success(),
        &[
            r#"ListenStream=/a b/%%h$x&"\@NAME@/bearerd.sock"#,
            r#"Environment="BEARERD_HOME=/a b/%%h$x&\"\\@NAME@""#,
            r"EnvironmentFile=/k e/%%\[1]\*$y",
        ],
    );
}

#[cfg(unix)]
#[test]
fn a_plist_and_a_task_keep_markup_as_text() {
    let home = home_in(r"/a b/<&>%$\");
    assert_says(
        &print(&home, "launchd"),
        &[r"<string>/a b/&lt;&amp;&gt;%$\/bearerd.sock</string>"],
    );
    assert_says(&print(&home, "windows"), &[r#"--home "/a b/&lt;&amp;&gt;%$\\"</Arguments>"#]);
}

#[test]
fn a_path_that_a_format_cannot_spell_is_refused() {
    let root = if cfg!(windows) { r"C:\" } else { "/" };
    for (manager, name) in [("systemd", "a\nb"), ("launchd", "a\rb"), ("windows", "%TEMP%")] {
        let printed =
            home_in(&format!("{root}{name}")).run(&["service", "print", "--manager", manager]);
        assert_says(&printed.failure(78), &["a service cannot name"]);
    }
}

#[test]
fn only_systemd_takes_an_env_file() {
    for manager in ["--manager=launchd", "--manager=windows"] {
        let printed = Home::empty().run(&["service", "print", manager, "--env-file=keys"]);
        assert_says(&printed.failure(78), &["only systemd"]);
    }
}
