//! A warm fetch through each library, beside a bare round trip in its language to the same daemon.

use std::process::Command;
use std::time::Instant;

use bearerd_client::AsyncClient;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::daemon::{self, BEARERD, User};
use crate::http;
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{MICROS, Measure};
use crate::process::{Core, output};
use crate::rounds::{Series, interleave, median_micros, quantile, turn};

const BARE: &str = "bare";
const ROUNDS: usize = 61;
const FETCHES: usize = 300;

/// Each prints a line for each of its clients: `…bare 9.0 µs, … 11.0 µs, ratio 1.22…`.
const SCRIPTS: [(&str, &[&str]); 3] = [
    ("python3 bench/clients/python.py", &["Python", "Python, asyncio"]),
    ("node bench/clients/typescript.mjs", &["TypeScript"]),
    ("dotnet bench/clients/dotnet/bin/Release/net8.0/Bench.dll", &["C#"]),
];

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let user = User::usual(&Issuer::start());
    let _daemon = user.serve();
    let mut measures = vec![
        Measure::new("Rust", MICROS, blocking(&user)),
        Measure::new("Rust, tokio", MICROS, asynchronous(&user)),
    ];
    measures.extend(SCRIPTS.into_iter().flat_map(|(line, names)| script(line, names)));
    measures
}

fn blocking(user: &User) -> Vec<Series> {
    let (bare, client) = (user.contender(USUAL), user.client());
    let (name, token) = (daemon::name(USUAL), issuer::token(USUAL));
    let fetch = || assert!(client.token(&name).is_ok_and(|got| got.access_token == token));
    let ours = turn(BEARERD, || median_micros(FETCHES, fetch));
    interleave(ROUNDS, [ours, turn(BARE, || bare.kept_micros())])
}

fn asynchronous(user: &User) -> Vec<Series> {
    let (runtime, bare) = (http::runtime(), user.contender(USUAL));
    let client = AsyncClient::with(&user.paths, user.launcher()).expect("the path fits a socket");
    let (name, token) = (daemon::name(USUAL), issuer::token(USUAL));
    let mut fetch =
        async || assert!(client.token(&name).await.is_ok_and(|got| got.access_token == token));

    let mut stream = runtime.block_on(UnixStream::connect(&bare.socket)).expect("it accepts");
    let mut buffer = bare.buffer();
    let mut round_trip = async || {
        stream.write_all(&bare.request).await.expect("the daemon reads");
        let count = stream.read(&mut buffer).await.expect("the daemon answers");
        assert!(bare.is_right(&buffer[..count]));
    };
    let ours = turn(BEARERD, || runtime.block_on(awaited_micros(&mut fetch)));
    interleave(ROUNDS, [ours, turn(BARE, || runtime.block_on(awaited_micros(&mut round_trip)))])
}

async fn awaited_micros(work: &mut impl AsyncFnMut()) -> f64 {
    let mut times = Vec::with_capacity(FETCHES);
    for _ in 0..FETCHES {
        let start = Instant::now();
        work().await;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    quantile(&times, 0.5)
}

fn script(line: &str, names: &[&str]) -> Vec<Measure> {
    let (program, file) = line.split_once(' ').expect("it names both");
    let printed = output(Command::new(program).arg(file));
    let figures: Vec<_> = printed.lines().filter_map(read_figures).collect();
    assert_eq!(figures.len(), names.len(), "{file}: {printed}");
    let measure = |(name, [bare, ours, ratio]): (&&str, [f64; 3])| {
        let series = [Series::once(BEARERD, ours), Series::once(BARE, bare)];
        let mut measure = Measure::new(name, MICROS, series);
        measure.beside[0].lead = 1.0 / ratio;
        measure
    };
    names.iter().zip(figures).map(measure).collect()
}

fn read_figures(line: &str) -> Option<[f64; 3]> {
    let mut numbers = line.split_once("bare ")?.1.split(' ').filter_map(|word| word.parse().ok());
    Some([numbers.next()?, numbers.next()?, numbers.next()?])
}
