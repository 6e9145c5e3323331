//! What all the listeners and accounts of a run share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bearerd_proto::Paths;

use super::inbound::Descriptors;
use crate::config::Config;
use crate::lifecycle::Starter;

/// So many different warnings can take turns without any being repeated.
const REMEMBERED_WARNINGS: usize = 8;

pub struct Context {
    pub(super) paths: Paths,
    pub(super) config: Rc<Config>,
    pub(super) starter: Starter,
    pub descriptors: Rc<Descriptors>,
    /// Whether the program has sent a request for any site.
    pub was_reached: Cell<bool>,
    say: fn(&str),
    recent_warnings: RefCell<Vec<String>>,
}

impl Context {
    /// `say` writes a line for the user.
    pub fn new(paths: Paths, config: Rc<Config>, starter: Starter, say: fn(&str)) -> Rc<Self> {
        let (descriptors, (was_reached, recent_warnings)) =
            (Descriptors::new(), Default::default());
        Rc::new(Self { paths, config, starter, descriptors, was_reached, say, recent_warnings })
    }

    /// Tells the user, unless it would repeat a recent warning: a program that retries in a loop
    /// must not fill the host's log.
    pub(super) fn warn(&self, subject: &str, message: &str) {
        let (line, mut recent) =
            (format!("{subject}: {message}"), self.recent_warnings.borrow_mut());
        if !recent.contains(&line) {
            (self.say)(&line);
            recent.truncate(REMEMBERED_WARNINGS - 1);
            recent.insert(0, line);
        }
    }

    pub fn has_warned(&self) -> bool {
        !self.recent_warnings.borrow().is_empty()
    }
}
