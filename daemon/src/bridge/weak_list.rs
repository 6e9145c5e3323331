//! A list whose entries last only as long as their owners keep them.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

pub struct WeakList<T>(RefCell<Vec<Weak<T>>>);

impl<T> WeakList<T> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    /// Also takes out the entries that have ended.
    pub fn add(&self, entry: Weak<T>) {
        let mut entries = self.0.borrow_mut();
        entries.retain(|entry| entry.strong_count() > 0);
        entries.push(entry);
    }

    pub fn oldest_first(&self) -> impl DoubleEndedIterator<Item = Rc<T>> + use<T> {
        Vec::from_iter(self.0.borrow().iter().filter_map(Weak::upgrade)).into_iter()
    }
}
