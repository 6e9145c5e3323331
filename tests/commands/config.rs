//! Each mistake in `config.toml` is reported with its own line, and without its value.

use crate::support::{Home, assert_says};

const ENTRY: &str = "# servers\n[server.\"https://a.invalid/mcp\"]\nscopes = ['read']\n";

/// The mistake is on the last line of `lines`.
#[track_caller]
fn assert_reported(lines: &str, cause: &str) {
    let home = Home::empty();
    let text = format!("{ENTRY}{lines}");
    home.configure(format!("{text}\n\n# the end\n"));
    let message = home.run(&["setup", "cursor", "https://a.invalid/mcp"]).failure(78);
    assert_says(&message, &[&format!("config.toml, line {}: ", text.lines().count()), cause]);
    assert!(!message.contains("hush") && !message.contains("987654321"), "{message}");
}

#[test]
fn a_value_of_the_wrong_form() {
    for (lines, cause) in [
        ("client_id = hush", "quoted"),
        ("client_id = 987654321", "text in quotes"),
        ("client_id = 98765432109876543210987654321", ""),
        ("client_secret = 'hush'", "client_secret_variable"),
        ("hush = 1", "unknown setting"),
        ("scopes = []", "duplicate"),
        ("machine = 'hush, expected hush'", "true or false"),
        ("redirect_port = 987654321", "65535"),
        ("headers = 'hush'", "a table"),
        ("resource = 7", "a URL, or false"),
        ("store = 'hush'", "\"memory\""),
        ("store = { load = 'hush', save = 'hush' }", "[\"program\", \"argument\"]"),
        ("store = { file = '/a', load = ['hush'] }", "`store` is"),
        ("client_id\u{a0}= 'hush'", "no-break"),
        ("client_id = “hush”", "curly quotes"),
        ("```toml", "Markdown fence"),
        ("[servers]", "`server`"),
    ] {
        assert_reported(lines, cause);
    }
}

#[test]
fn a_value_that_cannot_work() {
    for (lines, cause) in [
        ("client_id = ''", "empty"),
        ("client_secret_variable = 'A'", "needs a `client_id`"),
        ("client_id = 'a'\nclient_secret_variable = 'hush'", "not its value"),
        ("client_id = 'a'\nprivate_key_variable = '$A'", "no `$`"),
        ("machine = true", "`machine` needs"),
        ("issuer = 'http://hush.invalid'", "https"),
        ("client_metadata_url = 'hush'", "https"),
        ("resource = 'false'", "without quotes"),
        ("redirect_host = 'hush'", "localhost"),
        ("redirect_path = 'hush'", "begins with"),
        (
            "authorize_parameters.prompt = 'a'\nauthorize_parameters.state = 'hush'",
            "may not replace",
        ),
        (
            "[server.\"https://a.invalid/mcp\".headers]\nA = 'b'\n'B C' = 'hush'",
            "valid HTTP header",
        ),
        ("headers.Authorization = 'hush'", "cannot be set"),
        ("headers.A = '${hush}'", "header_variables"),
        ("header_variables.A = 'hush'", "not its value"),
        ("proxy = 'user:hush@host'", "`proxy`"),
        ("ca_file = '~/hush'", "absolute"),
        ("store.file = '~/hush'", "absolute"),
        ("store.load = ['a']\nstore.save = ['pass insert hush']", "no shell"),
        ("store.load = ['a']\nstore.save = []", "a program"),
        ("[server.\"https://me:hush@b.invalid\"]", "password"),
    ] {
        assert_reported(lines, cause);
    }
}

#[test]
fn two_entries_for_one_url_or_one_store() {
    assert_reported("[server.\"HTTPS://A.invalid:443/mcp\"]", "same URL");
    let file = format!("store.file = '{}'", std::env::temp_dir().join("login").display());
    for store in [&file, "store = { load = ['a'], save = ['b'] }"] {
        assert_reported(
            &format!("{store}\n[server.\"https://a.invalid/mcp#work\"]\n{store}"),
            "same store",
        );
    }
}

#[test]
fn a_file_saved_on_windows_is_read() {
    let home = Home::empty();
    home.configure(format!("\u{feff}{ENTRY}store = 'Memory'\n").replace('\n', "\r\n"));
    assert_says(&home.run(&["setup", "cursor"]).success(), &["https://a.invalid/mcp"]);
}

#[test]
fn a_file_with_bare_carriage_returns_is_not_taken_for_one_comment() {
    let home = Home::empty();
    home.configure(ENTRY.replace('\n', "\r"));
    assert_says(&home.run(&["token", "https://a.invalid/mcp"]).failure(78), &["carriage return"]);
}

#[test]
fn a_caller_hears_that_its_own_value_is_unexpanded() {
    let (mut home, url) = (Home::empty(), "http://127.0.0.1:9/mcp");
    home.configure(format!("[server.'{url}']\nheader_variables.A = 'TEAM_KEY'"));
    assert_says(&home.run(&["login", url]).failure(78), &["TEAM_KEY", "is not set"]);
    home.set("TEAM_KEY", "${KEY}");
    assert_says(&home.run(&["login", url]).failure(78), &["TEAM_KEY is an unexpanded"]);
}

#[test]
fn doctor_reports_a_mistake_and_an_unset_variable() {
    let home = Home::empty();
    for (lines, cause) in
        [("machine = 1", "line 4"), ("header_variables.A = 'TEAM_KEY'", "TEAM_KEY")]
    {
        home.configure(format!("{ENTRY}{lines}"));
        let report = home.run(&["doctor"]);
        assert_says(&report.stdout, &["WRONG  config", cause]);
        report.failure(78);
    }
}
