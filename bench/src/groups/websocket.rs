//! What the relay of `run` adds to a websocket of 20,000 small frames a second.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::WebSocket;

use crate::caller::connect;
use crate::daemon::{BEARERD, User};
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{COUNT, Job, MICROS, Measure, SIZES};
use crate::rounds::{interleave, quantile, turn};
use crate::sample;
use crate::wrapped::Wrapped;

/// Only ever named to the proxy, which leads it to the account's base URL.
const HARD_CODED_ORIGIN: &str = "openapi.ls-sec.co.kr:9443";
const GAP: Duration = Duration::from_micros(50);
/// One second's.
const FRAMES: u32 = 20_000;
const FRAME_BYTES: usize = 400;
/// About what a frame has besides its quotes.
const ENVELOPE_BYTES: usize = 50;
const ROUNDS: usize = 9;
const GROWTH_ROUNDS: usize = 3;

pub fn run() -> Vec<Measure> {
    let (epoch, mut issuer) = (Instant::now(), Issuer::start());
    let address = serve(issuer.origin.replace("http://", ""), epoch);
    issuer.origin = format!("http://{address}");
    let user = User::usual(&issuer);
    let _daemon = user.server();
    let run = Wrapped::by_bearerd(&user);
    let relayed = || open(run.through_the_proxy_to(HARD_CODED_ORIGIN).connect());
    let (misplaced, misplaced_directly) = (&Cell::new(0), &Cell::new(0));

    let (mut ours, mut direct) = (relayed(), open(connect(&address)));
    let turns = [
        turn(BEARERD, || quantile(&a_second(&mut ours, FRAME_BYTES, epoch, misplaced), 0.99)),
        turn("direct", || {
            quantile(&a_second(&mut direct, FRAME_BYTES, epoch, misplaced_directly), 0.99)
        }),
    ];
    let slowest = interleave(ROUNDS, turns);
    assert_eq!(misplaced_directly.get(), 0, "the benchmark's own broker keeps the order");
    let medians = SIZES.map(|(name, factor)| {
        let mut socket = relayed();
        turn(name, move || {
            quantile(&a_second(&mut socket, FRAME_BYTES * factor, epoch, misplaced), 0.5)
        })
    });
    let medians = interleave(GROWTH_ROUNDS, medians);
    vec![
        Measure::new("Added to a frame's p99", MICROS, [slowest[0].less(&slowest[1])])
            .at_most(1000.0),
        Measure::new("A frame's median", MICROS, medians).grows_as(Job::Linear),
        Measure::alone("Lost or reordered", COUNT, misplaced.get().into()).at_most(0.0),
    ]
}

/// Subscribes to frames of `size`, and gives their times under way in microseconds.
fn a_second(
    socket: &mut WebSocket<impl Read + Write>,
    size: usize,
    epoch: Instant,
    misplaced: &Cell<u32>,
) -> Vec<f64> {
    let header = json!({"token": issuer::token(USUAL), "tr_type": "3"});
    let subscription =
        json!({"header": header, "body": {"tr_cd": "S3_", "tr_key": size.to_string()}});
    socket.send(subscription.to_string().into()).expect("the broker reads");
    let mut times = Vec::new();
    loop {
        let message = socket.read().expect("the broker writes");
        let arrived = epoch.elapsed().as_secs_f64() * 1e6;
        let mut fields = message.to_text().expect("it is text").split('|').skip(1);
        let mut number = || fields.next().and_then(|field| field.parse::<u64>().ok());
        let Some((serial, sent)) = number().zip(number()) else { break };
        misplaced.set(misplaced.get() + u32::from(serial != times.len() as u64));
        times.push(arrived - sent as f64);
    }
    misplaced.set(misplaced.get() + FRAMES.abs_diff(times.len() as u32));
    times
}

/// An origin with a websocket, whose other requests go to `issuer`. Gives its address.
fn serve(issuer: String, epoch: Instant) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    let address = listener.local_addr().expect("it is bound").to_string();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut method = [0];
            if stream.peek(&mut method).is_ok() && method == *b"G" {
                thread::spawn(move || send_trades(stream, epoch));
                continue;
            }
            let ends = Arc::new([stream, connect(&issuer)]);
            for (ends, from) in [(ends.clone(), 0), (ends, 1)] {
                thread::spawn(move || io::copy(&mut &ends[from], &mut &ends[1 - from]));
            }
        }
    });
    address
}

/// Answers each subscription with a second of trades, and then with its acknowledgement.
fn send_trades(stream: TcpStream, epoch: Instant) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (mut socket, mut random) = (tungstenite::accept(stream).ok()?, sample::random("trades"));
    loop {
        let subscription: Value = serde_json::from_slice(&socket.read().ok()?.into_data()).ok()?;
        let size: usize = subscription["body"]["tr_key"].as_str()?.parse().ok()?;
        let bodies: Vec<_> = (0..256)
            .map(|_| sample::quotes(&mut random, "trades", size - ENVELOPE_BYTES))
            .collect();
        let start = Instant::now();
        for (serial, body) in (0..FRAMES).zip(bodies.iter().cycle()) {
            thread::sleep((GAP * serial).saturating_sub(start.elapsed()));
            let sent = epoch.elapsed().as_micros();
            let trade =
                format!(r#"{{"header":{{"tr_cd":"S3_","at":"|{serial}|{sent}|"}},"body":{body}}}"#);
            socket.send(trade.into()).ok()?;
        }
        socket.send(r#"{"header":{"rsp_cd":"00000"}}"#.into()).ok()?;
    }
}

fn open<S: Read + Write>(stream: S) -> WebSocket<S> {
    let opened = tungstenite::client(format!("wss://{HARD_CODED_ORIGIN}/websocket"), stream);
    opened.unwrap_or_else(|error| panic!("no websocket: {error}")).0
}
