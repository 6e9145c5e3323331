//! The secrets that are lent to one credential, and which of them to try.
//!
//! A refusal belongs to the secret, not the credential. The first secret stays in use until the
//! issuer refuses it, so a typo cannot break a working account, and a rotated secret needs no
//! restart. A failure to connect belongs to the route, so a lender with another route is tried.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bearerd_proto::{Delivery, Error, ErrorCode, Result};

use super::cool_down::CoolDown;
use crate::clock::{self, DAY, Moment};
use crate::lender::Lender;
use crate::secret::SealingKey;

/// The one in use, and those that stand by. Each may cost a holder process.
const MAX_LOANS: usize = 4;

/// One lender's secret for a credential.
#[derive(Clone)]
pub struct Loan {
    /// Derived one-way from the secret, so it tells secrets apart.
    pub derived_key: SealingKey,
    /// The fingerprint of the lender's proxy and root certificates.
    pub route: String,
    pub lender: Rc<dyn Lender>,
}

impl Loan {
    fn is_like(&self, other: &Self) -> bool {
        self.derived_key == other.derived_key && self.route == other.route
    }
}

/// Cool-downs by the fingerprint of the secret that was refused.
pub type SecretRefusals = BTreeMap<String, CoolDown>;

pub struct Keyring {
    /// In the order in which they are tried.
    loans: RefCell<Vec<Loan>>,
    refusals: RefCell<SecretRefusals>,
}

impl Keyring {
    pub fn new(mut refusals: SecretRefusals, now: Moment) -> Self {
        refusals.retain(|_, refusal| {
            refusal.wait.settle(now);
            refusal.wait.left(now) > -DAY
        });
        Self { loans: RefCell::default(), refusals: RefCell::new(refusals) }
    }

    pub fn refusals(&self) -> SecretRefusals {
        self.refusals.borrow().clone()
    }

    /// The loans whose lender is still there.
    fn loans(&self) -> Vec<Loan> {
        self.loans.borrow().iter().filter(|loan| !loan.lender.is_gone()).cloned().collect()
    }

    pub fn has_secret(&self, secret: &SealingKey) -> bool {
        self.loans().iter().any(|loan| loan.derived_key == *secret)
    }

    pub fn has(&self, secret: &SealingKey, route: &str) -> bool {
        self.loans().iter().any(|loan| loan.derived_key == *secret && loan.route == route)
    }

    /// When it is full, a refused loan makes room, or else the oldest that stands by.
    pub fn add(&self, new: Loan) {
        let mut loans = self.loans();
        if loans.iter().all(|loan| !loan.is_like(&new)) {
            if loans.len() == MAX_LOANS {
                loans.remove(loans.iter().position(|it| self.refusal(it).is_some()).unwrap_or(1));
            }
            loans.push(new);
        }
        self.loans.replace(loans);
    }

    /// Puts `loans` in place of all. The one that was first stays first.
    pub fn replace(&self, mut loans: Vec<Loan>) {
        if let Some(first) = self.loans.borrow().first() {
            loans.sort_by_key(|loan| !loan.is_like(first));
        }
        self.loans.replace(loans);
    }

    /// Puts a secret that has worked first, whatever the order in which they arrived.
    pub fn prefer(&self, secret: &SealingKey) {
        self.loans.borrow_mut().sort_by_key(|loan| loan.derived_key != *secret);
    }

    fn refusal(&self, loan: &Loan) -> Option<CoolDown> {
        self.refusals.borrow().get(loan.derived_key.fingerprint()).cloned()
    }

    /// Whether it has no secret but those that the issuer refused at their last try.
    pub fn all_refused(&self) -> bool {
        self.loans().iter().all(|loan| self.refusal(loan).is_some())
    }

    /// The refusal that `status` shows.
    pub fn last_error(&self, now: Moment) -> Option<Error> {
        let refusal = self.refusal(self.loans().first()?).filter(|_| self.all_refused())?;
        Some(refusal.describe(now))
    }

    /// The first loan that was never refused, or else the one whose cool-down ends first.
    pub fn best(&self, now: Moment) -> Result<Loan> {
        let wait = |loan: &Loan| self.refusal(loan).map(|refusal| refusal.wait.left(now));
        self.loans().into_iter().min_by_key(wait).ok_or_else(no_keys)
    }

    /// The [`best`](Self::best) loan, unless its secret is cooling down.
    pub fn usable(&self, now: Moment) -> Result<Loan> {
        let loan = self.best(now)?;
        self.refusal(&loan).and_then(|refusal| refusal.in_force(now)).map_or(Ok(loan), Err)
    }

    /// A loan of this secret, by `route` if there is one, unless the issuer refused it.
    pub fn unrefused(&self, secret: &SealingKey, route: &str) -> Option<Loan> {
        let fits = |loan: &Loan| loan.derived_key == *secret && self.refusal(loan).is_none();
        self.loans().into_iter().filter(fits).min_by_key(|loan| loan.route != route)
    }

    /// Runs `request` with `first`, and for as long as it does not reach the issuer, by each other
    /// route or, if a variable is at fault, with each other loan. It also gives the loan that
    /// worked, which is from now on tried first.
    pub async fn try_in_order<T>(
        &self,
        first: Loan,
        request: impl AsyncFn(&Loan) -> Result<T>,
    ) -> Result<(T, Loan)> {
        let (mut loan, mut failed) = (first, Vec::new());
        loop {
            let error = match request(&loan).await {
                Ok(answer) => {
                    self.loans.borrow_mut().sort_by_key(|other| !other.is_like(&loan));
                    return Ok((answer, loan));
                }
                Err(error) => error,
            };
            self.note_failure(&loan, &error);
            failed.push(loan.clone());
            let is_untried = |other: &Loan| {
                let fails_alike = |it: &Loan| match error.variable {
                    Some(_) => it.is_like(other),
                    None => it.route == other.route,
                };
                !failed.iter().any(fails_alike) && self.refusal(other).is_none()
            };
            let others = self.loans().into_iter().filter(is_untried);
            match others.min_by_key(|other| other.derived_key != loan.derived_key) {
                Some(other) if error.delivery == Some(Delivery::NotSent) => loan = other,
                _ => return Err(error),
            }
        }
    }

    /// Makes a request that proves a secret to the issuer, and takes in the answer.
    pub async fn authenticate<T>(
        &self,
        request: impl AsyncFn(&Loan) -> Result<T>,
    ) -> Result<(T, Loan)> {
        let first = self.usable(clock::now()).map_err(|error| error.delivery(Delivery::NotSent))?;
        self.try_in_order(first, request).await.inspect(|(_, loan)| self.note_success(loan))
    }

    /// The issuer took this secret, so those that it refused are of no more use.
    pub fn note_success(&self, loan: &Loan) {
        self.refusals.borrow_mut().remove(loan.derived_key.fingerprint());
        self.loans.borrow_mut().retain(|loan| self.refusal(loan).is_none());
    }

    pub fn note_failure(&self, loan: &Loan, error: &Error) {
        if error.code == ErrorCode::BadCredentials {
            let refusal =
                CoolDown::refusal(error.clone(), self.refusal(loan).as_ref(), clock::now());
            self.refusals.borrow_mut().insert(loan.derived_key.fingerprint().into(), refusal);
        }
    }
}

pub const LEND_KEYS: &str = "set its key and secret in the environment and run `bearerd start`";

pub fn no_keys() -> Error {
    Error::new(ErrorCode::UnknownAccount, "the daemon has no keys for that account")
        .remedy(LEND_KEYS)
}
