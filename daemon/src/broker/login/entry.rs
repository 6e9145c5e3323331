//! What the daemon has of one login: its slot once that is open, and the consent under way.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, LoginRequest};
use tokio::sync::Mutex;

use super::grant::Login;
use super::pending::Pending;
use super::recheck::Recheck;
use crate::broker::slot::Slot;
use crate::clock::{self, Countdown, MINUTE, Millis};

/// A server that is never satisfied must not open tab after tab.
const MAX_UNASKED_LOGINS: usize = 3;
const UNASKED_WINDOW: Millis = 10 * MINUTE;

#[derive(Default)]
pub struct Entry {
    pub slot: RefCell<Option<Rc<Slot<Login>>>>,
    /// Why its store could not be read the last time.
    pub unreadable: RefCell<Option<Error>>,
    /// Held to open it, to begin a login and to log out.
    pub turn: Mutex<()>,
    pub pending: RefCell<Option<Rc<Pending>>>,
    pub unasked: RefCell<Vec<(Countdown, Rc<Pending>)>>,
    pub recheck: Recheck,
}

impl Entry {
    pub fn under_way(&self) -> Option<Rc<Pending>> {
        self.pending.borrow().clone().filter(|pending| !pending.is_over())
    }

    /// Ends it if opening it anew would give the same, and returns whether it did.
    pub fn retire(self: &Rc<Self>) -> bool {
        let slot = self.slot.borrow();
        // One holder is the entry, and the other the slot's own task.
        let is_idle = |slot: &Rc<Slot<Login>>| Rc::strong_count(slot) <= 2 && slot.is_blank();
        let retired = Rc::strong_count(self) == 1
            && self.unreadable.borrow().is_none()
            && self.unasked.borrow().iter().all(|(_, pending)| !pending.has_asked_the_user())
            && self.under_way().is_none()
            && slot.as_ref().is_none_or(is_idle);
        slot.iter().filter(|_| retired).for_each(|slot| slot.close());
        retired
    }

    /// Begins a login, which asks the user only if it is theirs or there have been few of late.
    pub fn begin(&self, slot: Rc<Slot<Login>>, request: LoginRequest) -> Rc<Pending> {
        let (now, by_user, mut unasked) =
            (clock::now(), request.by_user, self.unasked.borrow_mut());
        let machine = slot.supplier.server().settings.machine;
        unasked.retain(|(window, pending)| {
            window.left(now) > 0 && (machine || pending.has_asked_the_user())
        });
        let allowed = match by_user || unasked.len() < MAX_UNASKED_LOGINS {
            true => Ok(()),
            false => {
                Err(slot.supplier.server().login_required("the server keeps asking for a login"))
            }
        };
        let counts = !by_user && allowed.is_ok();
        let pending = Pending::begin(slot, request, allowed);
        unasked.extend(counts.then(|| (Countdown::new(now, UNASKED_WINDOW), pending.clone())));
        self.pending.borrow_mut().insert(pending).clone()
    }
}
