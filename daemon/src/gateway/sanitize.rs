//! What is taken out of an origin's reply before the program sees it.

use std::rc::Rc;

use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap};

use super::body::Reply;
use super::censor::Censor;
use super::headers;

const COMPRESSED: &str =
    "the reply is compressed unasked, so it cannot be checked for a secret and is withheld";

/// For a request whose reply will be censored. In slices, a secret could pass the censor.
pub fn ask_for_whole_reply(fields: &mut HeaderMap) {
    fields.remove(header::RANGE);
}

/// The error says why the program must not see it at all.
pub fn reply(mut reply: Reply, censor: Option<Rc<Censor>>) -> Result<Reply, &'static str> {
    if let Some(censor) = censor {
        // Before the hop-by-hop headers go, since one of them may name the coding.
        if headers::is_compressed(reply.headers()) {
            return Err(COMPRESSED);
        }
        censor.drop_headers(reply.headers_mut());
        reply.body_mut().censor(censor);
    }
    headers::drop_hop_by_hop(reply.headers_mut());
    // It could repeat what was sent, and the censor does not see it.
    reply.extensions_mut().remove::<ReasonPhrase>();
    Ok(reply)
}
