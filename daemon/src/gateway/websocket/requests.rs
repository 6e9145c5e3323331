//! The messages with a token that the broker has not answered yet. They tell which token a refusal
//! is about, and what to send again.
//!
//! An answer has no id. It is taken to be for the oldest request that its subject fits.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::frames::Message;
use super::tokens::Report;
use crate::gateway::account::Account;
use crate::issuer::{Answer, Subject};

/// A request that is older may never be answered, so nothing waits for it and it is not repeated.
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MOST_REQUESTS: usize = 1024;
/// A subscription is a few hundred bytes, and a token at most a thousand.
pub const LONGEST_KEPT: usize = 4 << 10;

pub struct Request {
    pub account: Rc<Account>,
    pub token: String,
    pub subject: Subject,
    /// The program's message, if it may be sent again.
    pub copy: Option<Message>,
    pub is_second_try: bool,
}

/// A request that is to be sent again, with the refusal that the program gets if it is not.
pub struct Refused {
    pub account: Rc<Account>,
    pub message: Message,
    pub refusal: Message,
    pub report: Option<Report>,
}

#[derive(Default)]
pub struct Requests {
    /// Oldest first, each with the time when its answer is overdue.
    unanswered: VecDeque<(Request, Instant)>,
    pub refused: VecDeque<Refused>,
    /// The token that each account was last sent with.
    latest: Vec<(Rc<Account>, String)>,
    /// Whether a refusal that answers nothing can no longer be put down to one token.
    is_token_in_doubt: bool,
}

impl Requests {
    pub fn note_sent(&mut self, request: Request) {
        if self.latest_token(&request.account) != Some(&request.token) {
            self.is_token_in_doubt |= !self.latest.is_empty();
            self.latest.retain(|(account, _)| !Rc::ptr_eq(account, &request.account));
            self.latest.push((request.account.clone(), request.token.clone()));
        }
        if self.unanswered.len() >= MOST_REQUESTS {
            self.unanswered.pop_front();
        }
        self.unanswered.push_back((request, Instant::now() + ANSWER_TIME));
    }

    /// Those whose tokens have been sent.
    pub fn accounts(&self) -> impl Iterator<Item = &Rc<Account>> {
        self.latest.iter().map(|(account, _)| account)
    }

    pub fn latest_token(&self, account: &Rc<Account>) -> Option<&String> {
        self.latest.iter().find(|(known, _)| Rc::ptr_eq(known, account)).map(|(_, token)| token)
    }

    /// Until when answers must be waited for before a request with `token` is sent, if they must.
    /// It may not overtake one with an earlier token, which may yet be refused and sent again: the
    /// end of a feed would then come after its new start.
    pub fn wait_before(&self, account: &Rc<Account>, token: &str) -> Option<Instant> {
        if !self.refused.is_empty() {
            return Some(Instant::now());
        }
        let is_full = self.unanswered.len() >= MOST_REQUESTS;
        let oldest = self.unanswered.front().map(|&(_, due)| due);
        let for_room = oldest.filter(|&due| is_full && due > Instant::now());
        for_room
            .or_else(|| self.awaited(|it| Rc::ptr_eq(&it.account, account) && it.token != token))
    }

    /// When the answer is overdue to the first request that `matters`, of those still awaited.
    pub fn awaited(&self, matters: impl Fn(&Request) -> bool) -> Option<Instant> {
        let now = Instant::now();
        self.unanswered.iter().find(|(it, due)| *due > now && matters(it)).map(|&(_, due)| due)
    }

    /// Takes note of `answer`, and reports the token that it refuses if that is known. Returns
    /// whether its `message` is withheld, because the request will be sent again.
    pub fn note_answer(&mut self, answer: &Answer, message: &Message) -> bool {
        let now = Instant::now();
        let fits = |(request, _): &(Request, _)| answer.subject.may_answer(&request.subject);
        let oldest = self.unanswered.iter().position(fits);
        if !answer.refuses_token {
            let awaited = self.unanswered.iter().position(|it| fits(it) && it.1 > now);
            self.unanswered.remove(awaited.or(oldest).unwrap_or(usize::MAX));
            if awaited.is_some() {
                // The broker has passed over these.
                self.unanswered.retain(|&(_, due)| due > now);
            }
            return false;
        }
        let Some((request, due)) = oldest.and_then(|index| self.unanswered.remove(index)) else {
            if let Some((account, token)) = self.latest.first().filter(|_| !self.is_token_in_doubt)
            {
                Report::of(account, token);
                self.is_token_in_doubt = true;
            }
            return false;
        };
        // The answer to an overdue request may really be for a later one. One that names nothing may
        // be a further word on the token that has just been replaced.
        let has_rival = || self.unanswered.iter().any(|it| fits(it) && it.0.token != request.token);
        if (due <= now && has_rival()) || (request.is_second_try && answer.subject.is_untold()) {
            return false;
        }
        let report = Some(Report::of(&request.account, &request.token));
        let Some(copy) = request.copy.filter(|_| due > now) else { return false };
        let (account, refusal) = (request.account, message.clone());
        self.refused.push_back(Refused { account, message: copy, refusal, report });
        true
    }
}
