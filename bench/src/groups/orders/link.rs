//! A relay on loopback that makes a server as far away as a broker is.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::channel;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

/// Gives the `host:port` that leads to `server`, for the rest of the program.
pub fn to(server: &str, round_trip: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    let (address, server) = (listener.local_addr().expect("it is bound"), server.to_owned());
    spawn(move || {
        for near in listener.incoming().map_while(Result::ok) {
            // TCP's own handshake takes a round trip, before which a client could send nothing.
            let opened = Instant::now() + round_trip;
            let far = TcpStream::connect(&server).expect("the server accepts");
            carry(&near, &far, opened, round_trip / 2);
            carry(&far, &near, opened, round_trip / 2);
        }
    });
    address.to_string()
}

/// One thread notes when bytes come and another passes them on, so that delays do not add up.
fn carry(from: &TcpStream, to: &TcpStream, opened: Instant, delay: Duration) {
    let [mut from, mut to] = [from, to].map(|it| it.try_clone().expect("a descriptor is free"));
    to.set_nodelay(true).expect("it is TCP");
    let (sent, on_the_way) = channel();
    spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sent.send((Instant::now().max(opened) + delay, buffer[..count].to_vec()));
        }
    });
    spawn(move || {
        for (due, bytes) in on_the_way {
            sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
