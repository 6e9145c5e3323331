//! The issuers other than LS, each against a fake with its habits.

mod config;
mod dead_tokens;
mod lanes;
#[cfg(target_os = "linux")]
mod lifetimes;
mod nh;
pub mod program;
mod refusals;
mod tokens;

use crate::support::{Broker, FakeBroker, FakeLs, Home};

/// The server, the broker that speaks through it, and a home with that broker's keys.
pub fn scene(broker: Broker) -> (FakeLs, FakeBroker, Home) {
    // A test that fails shows this, and so which broker it had come to.
    println!("with {}", broker.name);
    let server = FakeLs::start();
    let fake = FakeBroker::on(&server, broker);
    let home = fake.home();
    (server, fake, home)
}
