//! The websocket that LS, DB증권 and NH all run, where each subscription carries the token.
//!
//! None of them publishes the answer to a dead token. It is taken to have either the code of a
//! refused call, or a message that says so.

use serde::Deserialize;
use serde_json::Value;

use crate::issuer::api::{Api, Rejection};
use crate::issuer::websocket::{Answer, Dialect, Subject, text_of};

pub const PATH: &str = "/websocket";
/// A feed's code is shorter than that of any call, such as an order.
const LONGEST_FEED: usize = 3;
/// To start and to end a feed, of the account's events or of prices.
const ACTIONS: [&str; 4] = ["1", "2", "3", "4"];
const WORDS_FOR_TOKEN: [&str; 2] = ["token", "토큰"];
/// DB증권's 10009, a token that "does not match" the server, is left out: a paper account at the
/// real server would get it for each new token too.
const WORDS_FOR_DEAD: [&str; 5] = ["유효하지", "만료", "찾을 수 없", "invalid", "expired"];

/// That of the broker whose API this is.
pub struct Subscriptions(pub &'static dyn Api);

impl Dialect for Subscriptions {
    fn token_path(&self) -> &'static [&'static str] {
        &["header", "token"]
    }

    fn answer_mark(&self) -> &'static str {
        "\"rsp_cd\""
    }

    fn read_request(&self, json: &Value) -> (Subject, bool) {
        let subject = subject(json);
        let is_subscription = ACTIONS.contains(&subject.action.as_str());
        (subject, is_subscription)
    }

    fn read_answer(&self, json: &Value) -> Option<Answer> {
        let has_code = |part: &&Value| !text_of(&part["rsp_cd"]).is_empty();
        let part = [&json["header"], &json["body"], json].into_iter().find(has_code)?;
        let message = text_of(&part["rsp_msg"]).to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let is_success = text_of(&part["rsp_cd"]).bytes().all(|digit| digit == b'0');
        // The status is that of any failure.
        let has_code_of_call = self.0.read_rejection(500, part) == Some(Rejection::DeadToken);
        let says_so = !is_success && says(&WORDS_FOR_TOKEN) && says(&WORDS_FOR_DEAD);
        Some(Answer { subject: subject(json), refuses_token: has_code_of_call || says_so })
    }
}

/// Whether a program's message only starts a feed, ends one, or keeps the connection open.
pub fn is_read(message: &[u8]) -> bool {
    // Unlike a `Value`, these refuse a message that has a field twice.
    #[derive(Deserialize)]
    struct Message {
        header: Option<Part>,
        body: Option<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        tr_type: Option<Value>,
        tr_cd: Option<Value>,
    }
    let Ok(Message { header, body }) = serde_json::from_slice(message) else {
        return message.trim_ascii().eq_ignore_ascii_case(b"ping");
    };
    // A server may read either part, and any element of a list.
    let values = |field: fn(&Part) -> &Option<Value>| -> Vec<_> {
        let fields = header.iter().chain(&body).flat_map(field);
        fields.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |it| it)).collect()
    };
    let (actions, feeds) = (values(|part| &part.tr_type), values(|part| &part.tr_cd));
    let is_plain = |value: &&Value| !value.is_array() && !value.is_object();
    let mut named = actions.iter().map(|it| text_of(it)).filter(|it| !it.is_empty()).peekable();
    actions.iter().chain(&feeds).all(is_plain)
        && feeds.iter().all(|feed| text_of(feed).len() <= LONGEST_FEED)
        && named.peek().is_some()
        // pydbsec subscribes with 0.
        && named.all(|action| ACTIONS.contains(&action.as_str()) || action == "0")
}

/// A request has the feed in its body. An answer may have it there or in its header, and NH's has
/// the symbol in a list.
fn subject(json: &Value) -> Subject {
    let field = |name| {
        let places = [&json["body"][name], &json["body"][name][0], &json["header"][name]];
        places.into_iter().map(text_of).find(|text| !text.is_empty()).unwrap_or_default()
    };
    Subject { action: field("tr_type"), feed: field("tr_cd"), symbol: field("tr_key") }
}
