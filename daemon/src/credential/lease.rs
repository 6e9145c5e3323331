//! A token with its end and its renewal time, worked out from what the issuer said. Pure.

use bearerd_proto::{Expiry, IssuedToken, Rules};
use serde::{Deserialize, Serialize};

use crate::clock::{self, Countdown, DAY, MINUTE, Millis, Moment, SECOND};

/// A token is renewed with this much of its life left.
pub const RENEWAL_LEAD: Millis = 5 * MINUTE;
/// A token that a renewal gave is not itself renewed sooner than this.
const RENEWAL_SPACING: Millis = MINUTE;
/// Tokens end up to a second either side of a daily cut-off, so none is served or issued near it.
const CUTOFF_MARGIN: Millis = 2 * SECOND;
/// We end a token a little before its issuer does. Asked in between, some would send it once more.
pub const SAME_TOKEN_OVERHANG: Millis = 3 * SECOND;
/// No request takes longer, so more than this was a sleep or a step of the clock.
const LONGEST_TRIP: Millis = 15 * SECOND;
/// Time for a caller to use a token before an overdue renewal kills it.
const TIME_TO_USE: Millis = 3 * SECOND;
/// A longer claim is cut to this, which also keeps the arithmetic in range.
const LONGEST_LIFE: Millis = 3650 * DAY;

/// One request to an issuer.
#[derive(Clone, Copy)]
pub struct RoundTrip {
    pub sent: Moment,
    pub received: Moment,
}

/// The bounds of how far the issuer's clock is ahead of ours.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Skew {
    #[serde(deserialize_with = "clock::stored")]
    least: Millis,
    #[serde(deserialize_with = "clock::stored")]
    most: Millis,
}

impl Skew {
    /// `Date` is cut to the second, and was read at some point of the trip.
    pub fn of(new_token: &IssuedToken, trip: RoundTrip) -> Option<Self> {
        let date = in_millis(new_token.date?);
        Some(Self { least: date - trip.received.wall, most: date + SECOND - trip.sent.wall })
    }

    /// A sleep during the trip leaves bounds so far apart that the pause would take hours.
    pub fn is_of_use(&self) -> bool {
        self.most - self.least <= MINUTE
    }

    /// How long the pause around the daily cut-off still lasts, if `wall` may be inside it.
    pub fn pause_left(self, rules: Rules, wall: Millis) -> Option<Millis> {
        let cutoff = next_cutoff(rules, wall + self.least - CUTOFF_MARGIN)?;
        (wall + self.most >= cutoff - CUTOFF_MARGIN)
            .then(|| cutoff + CUTOFF_MARGIN - self.least - wall)
    }
}

/// Cut to where no sum of such spans can overflow.
fn in_millis(seconds: i64) -> Millis {
    seconds.saturating_mul(SECOND).clamp(0, 1000 * LONGEST_LIFE)
}

/// The first daily cut-off after the time `after`, if the issuer has one.
fn next_cutoff(rules: Rules, after: Millis) -> Option<Millis> {
    Some(after + DAY - (after - Millis::from(rules.daily_cutoff_ms?)).rem_euclid(DAY))
}

/// A token, when it ends and when it is renewed. It has no `Debug`, which would show the token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub token: String,
    pub life: Countdown,
    /// Its end on the issuer's clock, at the earliest.
    #[serde(deserialize_with = "clock::stored")]
    issuer_end: Millis,
    /// How much later that may be, as the issuer read its clock at some point of a trip.
    #[serde(default)]
    doubt: Millis,
    /// How long before its end it is renewed. Below zero, nothing is issued until that long after.
    pub lead: Millis,
    /// Expired, refused or revoked. Kept, so that the same token never comes back with a later end.
    pub ended: bool,
    /// A caller reported it dead, and we have not revoked it since.
    #[serde(default)]
    pub refused: bool,
    /// Only a token that a caller has got is renewed. Not stored, so that a restart issues nothing.
    #[serde(skip)]
    pub handed_out: bool,
    /// An overdue renewal has been put off once already.
    #[serde(skip)]
    postponed: bool,
}

impl Lease {
    /// The lease that follows `previous`, given what was known of the issuer's clock
    /// before the trip.
    pub fn new(
        new_token: &IssuedToken,
        trip: RoundTrip,
        rules: Rules,
        known: Skew,
        previous: Option<&Self>,
    ) -> Self {
        let RoundTrip { sent, received } = trip;
        let skew = Skew::of(new_token, trip).unwrap_or(known);
        let claimed = match new_token.expiry {
            Expiry::In(seconds) => in_millis(seconds),
            Expiry::At(time) => in_millis(time) - skew.most - sent.wall,
        };
        // By its own `Date`, a slow reply just after the cut-off could have been made before it.
        // The skew that we knew already narrows down when the token was issued.
        let by_known = (sent.wall + known.least).min(received.wall + skew.least);
        let issued = (sent.wall + skew.least).max(by_known);
        let to_cutoff =
            next_cutoff(rules, issued).map(|at| at - CUTOFF_MARGIN - skew.most - sent.wall);
        // An issuer that gives the same token again may claim a whole new life for it.
        let same = previous.filter(|previous| previous.token == new_token.token);
        let unchanged = same.map(|same| {
            // If our clock jumped ahead and ended it early, only the issuer's own clock may say so.
            let by_issuer = new_token.date.map(|_| same.issuer_end - skew.most - sent.wall);
            same.life.left(sent).max(by_issuer.unwrap_or(Millis::MIN))
        });
        let limits = [to_cutoff, unchanged].into_iter().flatten();
        let length = limits.fold(claimed.min(LONGEST_LIFE), Millis::min);

        let took = (received.wall - sent.wall).clamp(0, LONGEST_TRIP);
        let doubt = same.map_or(took, |same| same.doubt.max(took));

        let renewed = previous.filter(|previous| previous.usable(sent));
        // A renewal that did not move the end is not worth repeating before that end.
        let unmoved = renewed.filter(|renewed| !renewed.is_outlasted_by(length, sent));
        let lead = if unmoved.is_some() {
            if same.is_some() { -SAME_TOKEN_OVERHANG - doubt } else { 0 }
        } else if length > RENEWAL_LEAD {
            RENEWAL_LEAD.min(length - renewed.map_or(0, |_| RENEWAL_SPACING))
        } else if to_cutoff == Some(length) {
            0
        } else {
            length / 2
        };
        Self {
            token: new_token.token.clone(),
            life: Countdown::new(sent, length),
            issuer_end: same.map_or(sent.wall + skew.least + length, |same| same.issuer_end),
            doubt,
            lead,
            ended: false,
            refused: false,
            postponed: false,
            handed_out: unmoved.is_some_and(|unmoved| unmoved.handed_out),
        }
    }

    /// Brings a stored one back within what [`new`](Self::new) can give.
    pub fn limit(&mut self) {
        self.life.limit(LONGEST_LIFE);
        self.doubt = self.doubt.clamp(0, LONGEST_TRIP);
        self.lead = self.lead.clamp(-SAME_TOKEN_OVERHANG - LONGEST_TRIP, RENEWAL_LEAD);
    }

    /// Whether its issuer told no end, or none that matters.
    pub fn is_endless(&self) -> bool {
        self.life.length() > LONGEST_LIFE / 2
    }

    /// Whether it may be served.
    pub fn usable(&self, now: Moment) -> bool {
        !self.ended && self.life.left(now) > 0
    }

    /// After a restart, a sleep or a quiet day, it is the fetch itself that sets off the renewal,
    /// which would kill the token before its caller could use it.
    pub fn postpone_overdue_renewal(&mut self, now: Moment) {
        let left = self.life.left(now);
        if !self.postponed && self.lead - left > if self.handed_out { SECOND } else { -TIME_TO_USE }
        {
            self.lead = self.lead.min(left - TIME_TO_USE.min(left / 2));
            self.postponed = true;
        }
    }

    /// Rounding and the trip's own time move an unchanged end by a second or two, which is no gain.
    fn is_outlasted_by(&self, length: Millis, now: Moment) -> bool {
        let left = self.life.left(now);
        length - left >= ((self.life.length() - left) / 2).min(MINUTE)
    }
}
