//! Promises 2, 4 and 6, judged from the whole record: each request to an issuer needs a reason.

use std::time::{Duration, Instant};

use bearerd::clock::{MINUTE, Millis, SECOND};

use super::ledger::{Attempt, Book, Event, Kind, Ledger};

/// Five minutes, and the rounding of `expires_at`.
const RENEWAL_LEAD: Millis = 5 * MINUTE + 2 * SECOND;
const SHORTEST_BACKOFF: Millis = 4 * SECOND;
/// On a loaded machine, a request may reach the issuer this long after it was sent.
const TRANSIT: Duration = Duration::from_secs(3);

pub fn judge(ledger: &mut Ledger) {
    let mut found = Vec::new();
    for (account, book) in ledger.books.iter().enumerate() {
        let record = Record { book, events: &ledger.events };
        let findings = [
            ("replaced a good token", record.early_renewals()),
            ("was issued, and then dropped", record.dropped_tokens()),
            ("came too soon after a failure", record.hasty_retries()),
            ("gave a refresh token that was then lost", record.lost_rotations()),
        ];
        for (what, numbers) in findings {
            found.extend(numbers.into_iter().map(|number| {
                let when = book.attempts[number].at - ledger.began;
                format!("{when:.3?}: request {number} of account {account} {what}")
            }));
        }
    }
    ledger.violations.extend(found);
}

/// Each rule gives the numbers of the attempts that break it.
struct Record<'a> {
    book: &'a Book,
    events: &'a [Event],
}

impl Record<'_> {
    /// The events of `kinds` that overlap the span.
    fn during(&self, kinds: &[Kind], from: Instant, to: Instant) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.overlaps(kinds, from, to))
    }

    /// Whether `trouble` may have kept the token off the disk, and the daemon then
    /// died, before `by`.
    fn forgotten(&self, attempt: &Attempt, trouble: &[Kind], by: Instant) -> bool {
        self.during(trouble, attempt.at, by).any(|trouble| {
            self.during(&[Kind::DaemonKill], trouble.from.max(attempt.at), by).next().is_some()
        })
    }

    /// Once a token has been served, the issuer hears nothing until it is due, refused
    /// or forgotten.
    fn early_renewals(&self) -> Vec<usize> {
        let (mut served, mut early) = (None::<(&Attempt, Millis)>, Vec::new());
        for (number, attempt) in self.book.attempts.iter().enumerate() {
            if attempt.is_login {
                served = None;
            }
            if let Some((old, end)) = served
                && end - attempt.daemon_time > RENEWAL_LEAD
                && !old.reported_refused
                && self.during(&[Kind::SetBack], old.at, attempt.at).next().is_none()
                && !self.forgotten(old, &[Kind::BadDisk, Kind::HarmedCache], attempt.at)
            {
                early.push(number);
            }
            served = attempt.served_until.map(|end| (attempt, end)).or(served);
        }
        early
    }

    /// A token that was replaced before any client saw it needs a kill or a jump all of its own.
    fn dropped_tokens(&self) -> Vec<usize> {
        let kinds = [Kind::DaemonKill, Kind::HolderKill, Kind::Jump, Kind::SetBack];
        let (mut spent, mut dropped) = (None, Vec::new());
        for (number, [attempt, next]) in self.pairs() {
            if attempt.granted
                && !attempt.spoiled
                && attempt.served_until.is_none()
                && !next.is_login
            {
                let mut causes = self.during(&kinds, attempt.at - TRANSIT, next.at);
                match causes.find(|cause| Some(cause.from) > spent) {
                    Some(cause) => spent = Some(cause.from),
                    None => dropped.push(number),
                }
            }
        }
        dropped
    }

    /// All callers share one failure. A kill may come before the pause is stored.
    fn hasty_retries(&self) -> Vec<usize> {
        let runs = self.book.attempts.windows(self.book.retries + 2).enumerate();
        let hasty = runs.filter(|(_, run)| {
            let (last, failures) = run.split_last().unwrap();
            let kinds = [Kind::DaemonKill, Kind::HolderKill, Kind::SetBack];
            failures.iter().all(|failure| failure.spoiled)
                && run.iter().all(|attempt| !attempt.is_login)
                && last.daemon_time - run[0].daemon_time < SHORTEST_BACKOFF
                && self.during(&kinds, run[0].at - TRANSIT, last.at).next().is_none()
        });
        hasty.map(|(first, run)| first + run.len() - 1).collect()
    }

    /// The one loss that nobody can prevent: the reply never reached the disk.
    fn lost_rotations(&self) -> Vec<usize> {
        let unexplained = self.book.lost_rotations.iter().filter(|&&(number, noticed)| {
            let attempt = &self.book.attempts[number];
            let killed =
                self.during(&[Kind::DaemonKill], attempt.at - TRANSIT, noticed).count() > 0;
            let in_flight = killed && attempt.served_until.is_none();
            !(attempt.spoiled || in_flight || self.forgotten(attempt, &[Kind::BadDisk], noticed))
        });
        unexplained.map(|&(number, _)| number).collect()
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, [&Attempt; 2])> {
        self.book.attempts.windows(2).map(|pair| [&pair[0], &pair[1]]).enumerate()
    }
}
