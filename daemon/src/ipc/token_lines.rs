//! The reply for each token in service, encoded once and not for every fetch.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use bearerd_proto::{Token, encode_reply};

/// By the token's address, which the weak reference keeps from being used for another.
#[derive(Default)]
pub struct TokenLines(RefCell<BTreeMap<*const Token, Encoded>>);

struct Encoded {
    token: Weak<Token>,
    line: Vec<u8>,
}

impl TokenLines {
    pub fn of(&self, token: &Rc<Token>) -> Vec<u8> {
        let mut lines = self.0.borrow_mut();
        if let Some(known) = lines.get(&Rc::as_ptr(token)) {
            return known.line.clone();
        }
        lines.retain(|_, known| known.token.strong_count() > 0);
        let line = encode_reply(&**token);
        lines
            .insert(Rc::as_ptr(token), Encoded { token: Rc::downgrade(token), line: line.clone() });
        line
    }
}
