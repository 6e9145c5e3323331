//! What all the listeners and accounts of a run share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bearerd_proto::Paths;

use super::inbound::Descriptors;
use super::records::Records;
use crate::config::Config;
use crate::lifecycle::Starter;

/// So many different warnings can take turns without any being repeated.
const REMEMBERED_WARNINGS: usize = 8;

/// The furthest that the program has come, which tells whether it goes round the gateway.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    #[default]
    Nothing,
    /// It has opened a tunnel to a broker, and sent no request through it.
    Connected,
    /// It has got a token, and made no call with it.
    LoggedIn,
    /// It has made a call, or the user has been told why a request of its failed.
    Seen,
}

pub struct Context {
    pub(super) paths: Paths,
    pub(super) config: Rc<Config>,
    pub starter: Starter,
    pub records: Rc<Records>,
    /// Whether only reads are sent, and the program gets no real token.
    pub is_read_only: bool,
    pub descriptors: Rc<Descriptors>,
    pub progress: Cell<Progress>,
    say: fn(&str),
    recent_warnings: RefCell<Vec<String>>,
}

impl Context {
    /// `say` writes a line for the user.
    pub fn new(
        paths: Paths,
        config: Rc<Config>,
        starter: Starter,
        records: Rc<Records>,
        is_read_only: bool,
        say: fn(&str),
    ) -> Rc<Self> {
        let (descriptors, (progress, recent_warnings)) = (Descriptors::new(), Default::default());
        Rc::new(Self {
            paths,
            config,
            starter,
            records,
            is_read_only,
            descriptors,
            progress,
            say,
            recent_warnings,
        })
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

    pub(super) fn note(&self, progress: Progress) {
        self.progress.update(|last| last.max(progress));
    }
}
