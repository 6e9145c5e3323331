//! URL elicitation: an old server's error that sends the user to a web page, for a new host.
//!
//! Revision 2026-07-28 forbids the error, and asks for the visit as input. The server's call has ended, so
//! the host's repeat is a new call.

use bearerd_proto::{Error, Result};
use serde_json::json;

use crate::bridge::mcp::{CAPABILITIES, MISSING_CAPABILITY, input_required};
use crate::bridge::message::{INTERNAL_ERROR, Message, Object};

pub const URL_ELICITATION_REQUIRED: i64 = -32042;
/// The `requestState` by which the host's repeat of the request is recognised.
pub const STATE: &str = "bearerd-visit";

/// The reply to `request` in the place of `error`.
pub fn ask(request: &Message, error: &Message, may_need_input: bool) -> Message {
    let mut body = error.body();
    let elicitations: Vec<Object> = body.child("data").get("elicitations").unwrap_or_default();
    let opens_urls =
        request.body().child("_meta").child(CAPABILITIES).child("elicitation").has("url");
    if !opens_urls {
        let needed = json!({ "elicitation": { "url": {} } });
        body.edit("data", |data| data.set("requiredCapabilities", &needed));
        return error.with_body(&body.with("code", &MISSING_CAPABILITY));
    }
    if !may_need_input || elicitations.is_empty() {
        return error.with_body(&body.with("code", &INTERNAL_ERROR));
    }
    let inputs = elicitations.into_iter().enumerate().map(|(number, mut params)| {
        params.take("elicitationId");
        (number.to_string(), "elicitation/create", params)
    });
    input_required(request, STATE, inputs)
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
