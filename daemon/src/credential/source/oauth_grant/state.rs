//! What a login can be, and how it gets from one state to the next. Nothing here does I/O.

use std::mem;
use std::rc::Weak;

use bearerd_proto::{EnvironmentOffer, Error, LoginRequest, LoginStep, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::clock::Countdown;
use crate::lender::Lender;
use crate::oauth::{Document, Metadata, Redirect};
use crate::secret::SealingKey;

pub enum LoginState {
    /// Its store has not been read. `on_record` if the daemon knows that there is a login in it.
    Unread { on_record: bool },
    /// `is_damaged` if the store did give its text, which is of no use. Only then may it be cleared.
    Unreadable { error: Error, is_damaged: bool },
    /// Logged in or out, as the document says. `outcome` is that of the last consent, if any.
    Settled { loaded: Loaded, outcome: Option<Result<()>> },
    /// A new grant is being got. The one in the document is served meanwhile.
    Consenting { loaded: Loaded, consent: Consent },
}

/// What a store held, and what has become of it since.
pub struct Loaded {
    pub document: Document,
    /// What the store holds, so that a keychain is written only when something has changed.
    pub stored_text: Option<String>,
    /// The authorization server's, while it is known to work.
    pub metadata: Option<Metadata>,
    /// When a pasted token that was refused may be tried on the server again.
    pub pasted_retry: Option<Countdown>,
}

/// Through whom a login's store is reached. With other values of its variables, a keychain's
/// commands may reach another place.
#[derive(Default)]
pub struct StoreAccess {
    /// The environment of the last caller that asked for a consent.
    pub caller: Option<EnvironmentOffer>,
    /// The derived keys of the values that the last load could choose from, in their order.
    pub searched: Vec<SealingKey>,
    /// The values that gave the document, and their lender.
    pub in_use: Option<(SealingKey, Weak<dyn Lender>)>,
}

/// One attempt to get the user's consent. Any number of callers share it, and it outlives them all.
pub struct Consent {
    pub task: JoinHandle<()>,
    /// With all the scopes that it is known to ask for.
    pub request: LoginRequest,
    /// Where a redirect goes, from the browser or pasted.
    pub redirects: mpsc::Sender<Redirect>,
    /// What the user is to do, once that is known. A browser's `open` is true until a caller is
    /// told to open it.
    pub prompt: Option<LoginStep>,
    /// The registration is an old one, which the server may answer with an error page for ever.
    pub may_be_stuck: bool,
    /// How many callers wait for the outcome. `None` until the first does.
    pub waiters: Option<usize>,
}

impl Consent {
    /// Whether `request` needs a consent of its own in place of this one.
    pub fn falls_short_of(&self, request: &LoginRequest) -> bool {
        // A person who asks again has given up on what may be a deleted registration's error page.
        // A program waits for ever, so that it still does says nothing.
        let is_given_up = self.waiters == Some(0) || !self.request.by_user;
        (request.by_user && self.may_be_stuck && is_given_up)
            || request.scopes.iter().any(|scope| !self.request.scopes.contains(scope))
    }
}

impl LoginState {
    pub fn loaded(&mut self) -> Option<&mut Loaded> {
        match self {
            Self::Settled { loaded, .. } | Self::Consenting { loaded, .. } => Some(loaded),
            Self::Unread { .. } | Self::Unreadable { .. } => None,
        }
    }

    pub fn consent(&mut self) -> Option<&mut Consent> {
        if let Self::Consenting { consent, .. } = self { Some(consent) } else { None }
    }

    /// Begins `consent`, and gives the one that it replaces. A login that is not loaded stays as it is.
    pub fn begin(&mut self, consent: Consent) -> Option<Consent> {
        self.change(|loaded| Self::Consenting { loaded, consent })
    }

    /// Ends the consent with `outcome`, and gives it.
    pub fn settle(&mut self, outcome: Option<Result<()>>) -> Option<Consent> {
        self.change(|loaded| Self::Settled { loaded, outcome })
    }

    fn change(&mut self, next: impl FnOnce(Loaded) -> Self) -> Option<Consent> {
        let ended;
        (*self, ended) = match mem::replace(self, Self::Unread { on_record: true }) {
            Self::Settled { loaded, .. } => (next(loaded), None),
            Self::Consenting { loaded, consent } => (next(loaded), Some(consent)),
            not_loaded => (not_loaded, None),
        };
        ended
    }

    /// Whether nothing is stored, to be stored or under way.
    pub fn is_blank(&self) -> bool {
        let is_empty = |loaded: &Loaded| loaded.document.is_empty() && loaded.stored_text.is_none();
        match self {
            Self::Unread { on_record } => !on_record,
            Self::Unreadable { .. } => false,
            Self::Settled { loaded, .. } => is_empty(loaded),
            Self::Consenting { loaded, consent } => is_empty(loaded) && consent.prompt.is_none(),
        }
    }
}
