//! An older server's error that sends the user to a web page, for a host of 2026-07-28.
//!
//! That revision forbids the error, and asks for the visit as input. The server's call has ended, so
//! the host's repeat is a new call.

use bearerd_proto::{Error, Result};
use serde_json::json;

use super::message::{INTERNAL_ERROR, Message, Object};
use super::stateless::{CAPABILITIES, MISSING_CAPABILITY};

pub const VISIT_REQUIRED: i64 = -32042;
pub const STATE: &str = "bearerd-visit";

/// The reply to `request` in the place of `error`.
pub fn ask(request: &Message, error: &Message, may_need_input: bool) -> Message {
    let mut body = error.body();
    let visits: Vec<Object> = body.child("data").get("elicitations").unwrap_or_default();
    let can_visit =
        request.body().child("_meta").child(CAPABILITIES).child("elicitation").has("url");
    if !can_visit {
        let needed = json!({ "elicitation": { "url": {} } });
        body.set("code", &MISSING_CAPABILITY);
        body.edit("data", |data| data.set("requiredCapabilities", &needed));
        return error.with_body(&body);
    }
    if !may_need_input || visits.is_empty() {
        body.set("code", &INTERNAL_ERROR);
        return error.with_body(&body);
    }
    let mut result = Object::default();
    result.set("resultType", "input_required");
    result.set("requestState", STATE);
    result.edit("inputRequests", |requests| {
        for (number, mut visit) in visits.into_iter().enumerate() {
            visit.take("elicitationId");
            let mut question = Object::default();
            question.set("method", "elicitation/create");
            question.set("params", &visit);
            requests.set(&number.to_string(), &question);
        }
    });
    request.reply(&result)
}

/// Takes the host's answers out of the `params` of its repeat. Fails if the user will not go.
pub fn take_answers(params: &mut Object) -> Result<()> {
    let answers = params.child("inputResponses");
    params.0.retain(|name, _| !["requestState", "inputResponses"].contains(&name.as_str()));
    let action = |name: &String| answers.child(name).get::<String>("action");
    if answers.0.keys().filter_map(action).any(|action| action != "accept") {
        return Err(Error::setup("the server needs a visit to its page, which was declined")
            .remedy("call again to be asked anew"));
    }
    Ok(())
}
