//! The environments that logins can borrow from: the daemon's own, and its holders'.
//!
//! A login needs the variables that its entry in `config.toml` names, often none, and a route that
//! reaches its server. Any environment that has both will do, whoever started the daemon.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::EnvironmentOffer;

use super::keyring::Loan;
use crate::lender::Lender;
use crate::oauth::LocalLender;
use crate::secret::{SealingKey, Secret};

/// Each costs a holder process.
const MAX_HELD: usize = 16;

pub struct LoginLenders {
    own: Rc<LocalLender>,
    held: RefCell<Vec<(EnvironmentOffer, Rc<dyn Lender>)>>,
}

impl LoginLenders {
    pub fn new(own: LocalLender) -> Self {
        Self { own: Rc::new(own), held: RefCell::default() }
    }

    /// Each environment as far as `names` go, the daemon's own first.
    fn all<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> Vec<(EnvironmentOffer, Rc<dyn Lender>)> {
        let own = (LocalLender::offer(names), self.own.clone() as Rc<dyn Lender>);
        let held = self.held.borrow();
        [own].into_iter().chain(held.iter().filter(|(_, it)| !it.is_gone()).cloned()).collect()
    }

    /// Whether `offer` would add nothing.
    pub fn has(&self, offer: &EnvironmentOffer) -> bool {
        let names = offer.variables.keys().map(String::as_str);
        self.all(names).iter().any(|(known, _)| covers(known, offer))
    }

    /// When it is full, the oldest of those that lend the fewest variables makes room.
    pub fn add(&self, offer: EnvironmentOffer, lender: Rc<dyn Lender>) {
        let mut held = self.held.borrow_mut();
        held.retain(|(known, lender)| !lender.is_gone() && !covers(&offer, known));
        let least = (0..held.len()).min_by_key(|&position| held[position].0.variables.len());
        if let Some(position) = least.filter(|_| held.len() == MAX_HELD) {
            held.remove(position);
        }
        held.push((offer, lender));
    }

    pub fn clear(&self) {
        self.held.take();
    }

    /// A loan from each environment that has all of `names`. Secrets count as the same only for
    /// the same `purpose`, so that a refusal ends when the settings behind it change.
    pub fn loans(&self, purpose: &str, names: &[&str]) -> Vec<Loan> {
        let loan = |(offer, lender): (EnvironmentOffer, _)| {
            Some(Loan {
                derived_key: derived_key(&offer, purpose, names)?,
                route: offer.route,
                lender,
            })
        };
        self.all(names.iter().copied()).into_iter().filter_map(loan).collect()
    }
}

/// What tells the values of `names` in `offer` from others. `None` if it lacks one.
pub fn derived_key(offer: &EnvironmentOffer, purpose: &str, names: &[&str]) -> Option<SealingKey> {
    let digests = names.iter().map(|&name| offer.variables.get(name).map(String::as_str));
    let digests: String = digests.collect::<Option<_>>()?;
    Some(SealingKey::derive(&Secret::new(purpose), &Secret::new(&digests)))
}

fn covers(known: &EnvironmentOffer, offer: &EnvironmentOffer) -> bool {
    known.route == offer.route
        && offer.variables.iter().all(|(name, digest)| known.variables.get(name) == Some(digest))
}
