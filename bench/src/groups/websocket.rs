//! What the relay of `run` adds to a websocket of 20,000 small frames a second.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use tungstenite::WebSocket;

use crate::caller::connect;
use crate::daemon::{BEARERD, User};
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{COUNT, MEBIBYTES, MICROS, Measure};
use crate::rounds::{Series, interleave, quantile, turn};
use crate::wrapped::Wrapped;

/// Only ever named to the proxy, which leads it to the account's base URL.
const HARD_CODED_ORIGIN: &str = "openapi.ls-sec.co.kr:9443";
const GAP: Duration = Duration::from_micros(50);
/// One second's.
const FRAMES: u32 = 20_000;
const ROUNDS: usize = 9;

pub fn run() -> Vec<Measure> {
    let (epoch, mut issuer) = (Instant::now(), Issuer::start());
    let address = serve(issuer.origin.replace("http://", ""), epoch);
    issuer.origin = format!("http://{address}");
    let user = User::usual(&issuer);
    let _daemon = user.server();
    let run = Wrapped::by_bearerd(&user);
    let tunnel = run.through_the_proxy_to(HARD_CODED_ORIGIN).connect();
    let (mut relayed, mut direct) = (open(tunnel), open(connect(&address)));

    let (mut misplaced, mut misplaced_directly) = (0, 0);
    let turns = [
        turn(BEARERD, || slowest_of_a_second(&mut relayed, epoch, &mut misplaced)),
        turn("direct", || slowest_of_a_second(&mut direct, epoch, &mut misplaced_directly)),
    ];
    let times = interleave(ROUNDS, turns);
    assert_eq!(misplaced_directly, 0, "the benchmark's own broker keeps the order");
    let added = times[0].figures.iter().zip(&times[1].figures).map(|(ours, direct)| ours - direct);
    let added = Series { name: BEARERD.into(), figures: added.collect() };
    vec![
        Measure::new("Added to a frame's p99, at 20,000 a second", MICROS, [added]).at_most(1000.0),
        Measure::alone("Frames lost or out of order", COUNT, misplaced.into()).at_most(0.0),
        Measure::alone(
            "Peak resident memory of `run`",
            MEBIBYTES,
            run.process.own_mebibytes("VmHWM"),
        ),
    ]
}

/// Subscribes, and gives the p99 of the frames' times under way, in microseconds.
fn slowest_of_a_second(
    socket: &mut WebSocket<impl Read + Write>,
    epoch: Instant,
    misplaced: &mut u32,
) -> f64 {
    let header = json!({"token": issuer::token(USUAL), "tr_type": "3"});
    socket.send(json!({"header": header}).to_string().into()).expect("the broker reads");
    let mut times = Vec::new();
    loop {
        let message = socket.read().expect("the broker writes");
        let arrived = epoch.elapsed().as_secs_f64() * 1e6;
        let mut fields = message.to_text().expect("it is text").split('|').skip(1);
        let mut number = || fields.next().and_then(|field| field.parse::<u64>().ok());
        let Some((serial, sent)) = number().zip(number()) else { break };
        *misplaced += u32::from(serial != times.len() as u64);
        times.push(arrived - sent as f64);
    }
    *misplaced += FRAMES.abs_diff(times.len() as u32);
    quantile(&times, 0.99)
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
    let (mut socket, rest) = (tungstenite::accept(stream).ok()?, r#","price":"71000""#.repeat(20));
    while socket.read().ok()?.is_text() {
        let start = Instant::now();
        for serial in 0..FRAMES {
            thread::sleep((GAP * serial).saturating_sub(start.elapsed()));
            let sent = epoch.elapsed().as_micros();
            let trade = format!(
                r#"{{"header":{{"tr_cd":"S3_"}},"body":{{"at":"|{serial}|{sent}|"{rest}}}}}"#
            );
            socket.send(trade.into()).ok()?;
        }
        socket.send(r#"{"header":{"rsp_cd":"00000"}}"#.into()).ok()?;
    }
    None
}

fn open<S: Read + Write>(stream: S) -> WebSocket<S> {
    let opened = tungstenite::client(format!("wss://{HARD_CODED_ORIGIN}/websocket"), stream);
    opened.unwrap_or_else(|error| panic!("no websocket: {error}")).0
}
