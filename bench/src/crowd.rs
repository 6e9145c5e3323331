//! Many clients at once, driven by one thread. Each asks again as soon as it has its reply.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use crate::contender::Contender;

const TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Kept,
    NewEachTime,
}

/// Fetches a second.
pub fn rate(contender: &Contender, clients: usize, connection: Connection) -> f64 {
    let poller = epoll::create(CreateFlags::CLOEXEC).expect("epoll is available");
    let open = |client: usize| {
        let stream = contender.connect();
        epoll::add(&poller, &stream, EventData::new_u64(client as u64), EventFlags::IN)
            .expect("a socket can be watched");
        stream
    };
    let mut streams: Vec<UnixStream> = (0..clients).map(open).collect();
    let (mut events, mut buffer) = (Vec::with_capacity(clients), contender.buffer());
    let (start, mut waiting, mut answered) = (Instant::now(), clients, 0_u32);
    streams.iter().for_each(|stream| contender.ask(stream));
    while waiting > 0 {
        epoll::wait(&poller, spare_capacity(&mut events), None).expect("epoll waits");
        let goes_on = start.elapsed() < TURN;
        for client in events.drain(..).map(|event| event.data.u64() as usize) {
            contender.check(&streams[client], &mut buffer);
            answered += 1;
            if !goes_on {
                epoll::delete(&poller, &streams[client]).expect("it is watched");
                waiting -= 1;
                continue;
            }
            if connection == Connection::NewEachTime {
                streams[client] = open(client);
            }
            contender.ask(&streams[client]);
        }
    }
    f64::from(answered) / start.elapsed().as_secs_f64()
}
