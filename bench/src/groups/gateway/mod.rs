//! The latency that the gateway of `run` adds to a call, beside what nginx's `proxy_pass` adds.

mod caller;
mod proxies;

use bytes::Bytes;

use crate::daemon::{BEARERD, User};
use crate::http::{self, JSON};
use crate::issuer::{Issuer, USUAL};
use crate::measure::{MEBIBYTES, MICROS, Measure};
use crate::process::Core;
use crate::rounds::{Series, interleave, quantile, turn};
use caller::Caller;
use proxies::Proxy;

const NGINX: &str = "nginx";
const ROUNDS: usize = 41;
/// The name of a reply, its size, and the calls in a turn.
const REPLIES: [(&str, usize, usize); 2] = [("1 KB", 1000, 200), ("5 MB", 5_000_000, 5)];

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let replies = REPLIES.map(|(_, size, _)| (format!("/{size}"), rows(size)));
    let issuer = Issuer::with_api(move |request| {
        let (_, body) = replies.iter().find(|(path, _)| path == request.uri().path())?;
        Some(http::typed(JSON, body.clone()))
    });
    let user = User::of(&issuer, &[USUAL]);
    let _daemon = user.server();
    let origin = issuer.origin.trim_start_matches("http://");
    let (ours, nginx) = (Proxy::gateway(&user), Proxy::nginx(&user, origin));

    let compare = |(name, size, calls)| {
        let ways = [(BEARERD, &*ours.address), (NGINX, &nginx.address), ("direct", origin)];
        let turns = ways.map(|(way, address)| {
            let mut caller = Caller::new(address, rows(size));
            turn(way, move || {
                quantile(&(0..calls).map(|_| caller.time_a_call()).collect::<Vec<_>>(), 0.5)
            })
        });
        let mut times = interleave(ROUNDS, turns);
        let direct = times.pop().expect("it took part");
        let added = times.into_iter().map(|Series { name, figures }| {
            let figures = figures.iter().zip(&direct.figures).map(|(time, direct)| time - direct);
            Series { name, figures: figures.collect() }
        });
        Measure::new(&format!("Latency added to a {name} reply"), MICROS, added).within(NGINX, 1.5)
    };
    let mut measures = Vec::from(REPLIES.map(compare));
    let peak = ours.process.own_mebibytes("VmHWM");
    measures.push(Measure::alone("Peak resident memory of `run`", MEBIBYTES, peak).at_most(10.0));
    measures
}

/// A list of quotes, padded to `size` bytes.
fn rows(size: usize) -> Bytes {
    let row = r#"{"shcode":"005930","price":71000,"diff":"1.43","volume":1234567}"#;
    let rows = vec![row; size / (row.len() + 1) - 1].join(",");
    let mut text = format!(r#"{{"rsp_cd":"00000","t1102OutBlock":[{rows}]}}"#).into_bytes();
    text.resize(size, b' ');
    text.into()
}
