//! Storing and fetching a pasted token, beside one ten times as long.

use crate::daemon::User;
use crate::issuer::TOKEN_BYTES;
use crate::measure::{Job, MICROS, MILLIS, Measure, SIZES};
use crate::process::Core;
use crate::rounds::{interleave, printing, turn};
use crate::sample;

const PASTES: usize = 15;
const ROUNDS: usize = 41;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let user = &User::with_variables(Vec::new());
    let _daemon = user.serve();
    let mut logins = SIZES.map(|(name, factor)| {
        (name, factor, format!("https://x{factor}.invalid/mcp"), String::new())
    });
    let pastes = logins.each_mut().map(|(name, factor, url, token)| {
        let mut random = sample::random(url);
        turn(name, move || {
            *token = sample::token(&mut random, TOKEN_BYTES * *factor);
            user.paste(url, token)
        })
    });
    let pastes = interleave(PASTES, pastes);
    let commands = logins
        .iter()
        .map(|(name, _, url, token)| printing(name, user.keyless(&["token", url]), token));
    let fetches = logins.iter().map(|(name, _, url, token)| {
        let contender = user.contender_for(url, token);
        turn(name, move || contender.kept_micros())
    });
    vec![
        Measure::new("`login --with-token`", MILLIS, pastes).grows_as(Job::Linear),
        Measure::new("`token URL`", MILLIS, interleave(ROUNDS, commands)).grows_as(Job::Linear),
        Measure::new("Fetch", MICROS, interleave(ROUNDS, fetches)).grows_as(Job::Linear),
    ]
}
