//! The reply for each token in service. What stays the same is encoded once and not for every fetch.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use bearerd_proto::{Token, encode_reply, is_server_url};
use serde::Serialize;

use crate::clock::{self, Millis, SECOND};
use crate::config::{ConfigFile, ServerAddress};

/// Room for the usual [`Ending`].
const ENDING_BYTES: usize = 64;

pub struct TokenLines {
    config: Rc<ConfigFile>,
    /// By the token's address, which the weak reference keeps from being used for another.
    encoded: RefCell<BTreeMap<*const Token, Encoded>>,
}

struct Encoded {
    token: Weak<Token>,
    /// The reply without its closing brace.
    beginning: Vec<u8>,
    login: Option<ServerAddress>,
}

/// The fields that can differ between two replies with one token.
#[derive(Serialize)]
struct Ending<'a> {
    expires_in: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_header: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_limit_ms: Option<Millis>,
}

impl TokenLines {
    pub fn new(config: Rc<ConfigFile>) -> Self {
        Self { config, encoded: RefCell::default() }
    }

    pub fn of(&self, token: &Rc<Token>) -> Vec<u8> {
        self.line(token, None)
    }

    /// The reply to `pace`, for a call that has `time_limit` in all.
    pub fn of_turn(&self, token: &Rc<Token>, time_limit: Millis) -> Vec<u8> {
        self.line(token, Some(time_limit))
    }

    fn line(&self, token: &Rc<Token>, time_limit_ms: Option<Millis>) -> Vec<u8> {
        let mut encoded = self.encoded.borrow_mut();
        if !encoded.contains_key(&Rc::as_ptr(token)) {
            encoded.retain(|_, known| known.token.strong_count() > 0);
        }
        let Encoded { beginning, login, .. } =
            encoded.entry(Rc::as_ptr(token)).or_insert_with(|| Encoded::new(token));
        let header =
            login.as_ref().and_then(|it| self.config.recent().server(it).ok()?.token_header);
        let expires_in = token.expires_at - clock::now().wall / SECOND;
        let ending =
            Ending { expires_in, token_header: header.as_deref().map(str::trim), time_limit_ms };
        let mut line = Vec::with_capacity(beginning.len() + ENDING_BYTES);
        line.extend_from_slice(beginning);
        serde_json::to_writer(&mut line, &ending).expect("an ending is plain data");
        // A comma in place of the ending's opening brace joins the two objects.
        line[beginning.len()] = b',';
        line.push(b'\n');
        line
    }
}

impl Encoded {
    fn new(token: &Rc<Token>) -> Self {
        let mut beginning = encode_reply(&**token);
        beginning.truncate(beginning.len() - "}\n".len());
        let login = is_server_url(&token.id).then(|| ServerAddress::parse(&token.id, None).ok());
        Self { token: Rc::downgrade(token), beginning, login: login.flatten() }
    }
}
