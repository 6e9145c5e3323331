//! `wire-examples.json`, which every client's tests read, against the types, the daemon
//! and the docs.
//!
//! An example has a `request` or a command's `arguments`, a `reply`, and for `watch`
//! the `later` lines.

use std::sync::LazyLock;

use bearerd_proto::{
    Done, ErrorCode, Request, Status, Stored, Token, Verdict, decode_reply, encode_error,
    encode_reply,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::support::{FakeLs, Home, wait_until};

static EXAMPLES: LazyLock<Map<String, Value>> =
    LazyLock::new(|| parse(include_bytes!("wire-examples.json")));
const SLOT_EXAMPLES: [&str; 4] = ["store_load_empty", "store_save", "store_load", "store_clear"];

fn parse<T: DeserializeOwned>(line: &[u8]) -> T {
    serde_json::from_slice(line).unwrap()
}

fn replies(example: &Value) -> impl Iterator<Item = &Value> {
    std::iter::once(&example["reply"]).chain(example["later"].as_array().into_iter().flatten())
}

fn read_and_written<T: Serialize + DeserializeOwned>(reply: &Value) -> Value {
    let read = decode_reply::<T>(reply.to_string().as_bytes());
    parse(&read.map_or_else(|error| encode_error(&error), |body| encode_reply(&body)))
}

/// The fields, their types and the error's code, without the values that differ from run to run.
fn shape(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        (name.clone(), if name == "code" { value.clone() } else { shape(value) })
    };
    match value {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::String(_) => json!("text"),
        Value::Number(_) => json!(0),
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// `request`, with `time` in place of the time waited that it may have.
#[cfg(unix)]
fn waited(mut request: Value, time: &Value) -> Value {
    if let Some(old) = request.get_mut("waited_ms").filter(|old| old.is_u64()) {
        *old = time.clone();
    }
    request
}

#[track_caller]
fn assert_like(name: &str, reply: &Value) {
    assert_eq!(shape(reply), shape(&EXAMPLES[name]["reply"]), "{name}");
}

#[test]
fn the_types_read_and_write_every_example() {
    for (name, example) in EXAMPLES.iter().filter(|(_, example)| example["request"].is_object()) {
        let request = Request::decode(example["request"].to_string().as_bytes()).unwrap();
        assert_eq!(parse::<Value>(&request.encode()), example["request"], "{name}");
        let again = match request {
            _ if ["unknown_code", "unknown_fields"].contains(&name.as_str()) => continue,
            Request::Token { .. } | Request::Watch { .. } => read_and_written::<Token>,
            Request::Pace(_) => read_and_written::<bearerd_proto::Turn>,
            Request::Judge { .. } => read_and_written::<Verdict>,
            Request::Status => read_and_written::<Status>,
            Request::StoreLoad { .. } => read_and_written::<Stored>,
            _ => read_and_written::<Done>,
        };
        replies(example).for_each(|reply| assert_eq!(&again(reply), reply, "{name}"));
    }
    let read = |name: &str| decode_reply::<Token>(EXAMPLES[name]["reply"].to_string().as_bytes());
    assert_eq!(read("unknown_code").unwrap_err().code, ErrorCode::Unknown);
    assert_eq!(read("unknown_fields").unwrap().access_token, "first-token");
}

#[test]
fn the_daemon_answers_as_the_examples_do() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let arguments = EXAMPLES["command"]["arguments"].as_array().unwrap();
    let arguments: Vec<_> = arguments.iter().filter_map(Value::as_str).collect();
    let first = home.set("LS_MARKET", "virtual").run(&arguments).json();
    assert_like("command", &first);
    // The example lists one program. On Windows the command counts as another for a while.
    let mut staying = home.wire();
    staying.token("ls").unwrap();
    wait_until("one program to be listed", || home.account().programs.len() == 1);
    let check = |name: &str, token: &Value| {
        let mut request = EXAMPLES[name]["request"].clone();
        for (field, value) in [("account", &token["id"]), ("refused", &token["access_token"])] {
            request.get_mut(field).into_iter().for_each(|old| *old = value.clone());
        }
        let reply = home.wire().ask(&request.to_string());
        assert_like(name, &reply);
        reply
    };
    for name in
        ["token", "status", "pace", "pace_request", "watch", "judge_refused", "judge_not_refused"]
    {
        check(name, &first);
    }
    for name in SLOT_EXAMPLES {
        assert_eq!(check(name, &first), EXAMPLES[name]["reply"]);
    }
    check("unknown_account", &EXAMPLES["token"]["reply"]);
    let second = check("refused", &first);
    ls.hang_up();
    home.wire().refused(&serde_json::from_value(second).unwrap()).unwrap_err();
    check("issuer_unavailable", &first);

    ls.heal();
    let mut wrong = Home::with_keys(&ls);
    assert_like("bad_credentials", &wrong.set("LS_APPSECRETKEY", "a-typo").run(&arguments).json());
}

#[test]
fn the_protocol_page_shows_only_these_lines() {
    let lines = |example| replies(example).chain(Value::get(example, "request"));
    let known: Vec<_> = EXAMPLES.values().flat_map(lines).collect();
    let page = include_str!("../docs/protocol.md").lines();
    let shown = page.filter_map(|line| line.strip_prefix("> ").or(line.strip_prefix("< ")));
    let shown: Vec<Value> = shown.map(|line| parse(line.as_bytes())).collect();
    // No thin client sees a key holder's orders and reports, which have a `number`.
    for line in shown.iter().filter(|line| line["number"].is_null()) {
        assert!(known.contains(&line), "{line} is not an example");
    }
    for op in known.iter().filter_map(|line| line.get("op")) {
        assert!(shown.iter().any(|line| line["op"] == *op), "{op} is not shown");
    }
}

#[cfg(unix)]
#[test]
fn the_rust_client_sends_the_requests_and_reads_the_replies() {
    use std::io::{BufRead, BufReader, Write};

    use bearerd_client::{Client, CredentialStore, DaemonStore, Launcher};

    let home = Home::empty();
    std::fs::create_dir_all(home.paths().folder()).unwrap();
    let listener = std::os::unix::net::UnixListener::bind(home.endpoint()).unwrap();
    let asks = [
        "refused",
        "pace",
        "token",
        "pace_request",
        "judge_refused",
        "status",
        "issuer_unavailable",
    ];
    let script = std::thread::spawn(move || {
        for names in [&asks[..], &["token"], &["watch"], &SLOT_EXAMPLES] {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            for example in names.iter().map(|&name| &EXAMPLES[name]) {
                let mut line = String::new();
                stream.read_line(&mut line).unwrap();
                let request = waited(parse(line.as_bytes()), &example["request"]["waited_ms"]);
                assert_eq!(request, example["request"]);
                replies(example).for_each(|reply| writeln!(stream.get_mut(), "{reply}").unwrap());
            }
        }
    });
    let command = Launcher::command(|| {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", r#"echo "$0""#, &EXAMPLES["command"]["reply"].to_string()]);
        command
    });
    let client = Client::with(home.paths(), command).unwrap();
    let first = client.token("ls").unwrap();
    assert_eq!(first, serde_json::from_value(EXAMPLES["token"]["reply"].clone()).unwrap());
    let second = client.refused(&first).unwrap();
    assert_eq!(second.access_token, "second-token");
    assert_eq!(client.pace(&first.id, "t1102").unwrap(), first);
    let headers = [("tr_cd", "t1102"), ("appsecret", "hidden")];
    let turn = client.pace_request("ls", "post", "/stock/market-data?key=hidden", &headers);
    assert_eq!(turn.unwrap(), first);
    let body = EXAMPLES["judge_refused"]["request"]["body"].as_str().unwrap();
    assert!(client.is_refusal(&first, 500, body.as_bytes()).unwrap());
    assert_eq!(client.status().unwrap().accounts[0].fetches, 12);
    let failure = client.token(&first.id).unwrap_err();
    assert_eq!((failure.code, failure.retry_after), (ErrorCode::IssuerUnavailable, Some(4)));
    let news: Vec<_> = client.watch(&first.id).take(3).collect();
    assert_eq!(news, [Ok(first), Err(failure), Ok(second)]);

    let store = DaemonStore::new(home.client(), "notes").unwrap();
    let text = EXAMPLES["store_load"]["reply"]["text"].as_str().map(str::to_owned);
    assert_eq!(store.load(), Ok(None));
    store.save(text.clone()).unwrap();
    assert_eq!(store.load(), Ok(text));
    store.save(None).unwrap();
    script.join().unwrap();
}
