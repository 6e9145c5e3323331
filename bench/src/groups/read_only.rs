//! Calls under `run --read-only`, for both ways to the gateway.

use crate::caller::{Caller, ORDER, QUOTE, REPLY_BYTES, Way};
use crate::daemon::User;
use crate::measure::{Job, MICROS, Measure, SIZES};
use crate::rounds::interleave;
use crate::wrapped::Wrapped;

const ROUNDS: usize = 21;
const CALLS_A_TURN: usize = 50;

/// The user's broker must have replies of the usual size and of ten times it.
pub fn measures(user: &User, way: fn(&Wrapped) -> Way) -> [Measure; 2] {
    let (read_only, plain) = (Wrapped::read_only(user), Wrapped::by_bearerd(user));
    let guarded = way(&read_only).with_token(read_only.stand_in_token(user));
    let reads =
        SIZES.map(|(name, factor)| (name, Caller::new(&guarded, QUOTE, REPLY_BYTES * factor)));
    let [usual, tenfold] = reads;
    let reads = [usual, ("without", Caller::new(&way(&plain), QUOTE, REPLY_BYTES)), tenfold];
    let orders = SIZES.map(|(name, factor)| {
        (name, Caller::new(&guarded, ORDER, REPLY_BYTES * factor).expecting_a_block())
    });
    let measure = |title, callers: Vec<(&str, Caller)>| {
        let turns = callers.into_iter().map(|(name, caller)| caller.kept_turn(name, CALLS_A_TURN));
        Measure::new(title, MICROS, interleave(ROUNDS, turns)).grows_as(Job::Linear)
    };
    [
        measure("`--read-only`, passed", reads.into()),
        measure("`--read-only`, blocked", orders.into()),
    ]
}
