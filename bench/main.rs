//! Measures the real binary against the floor of what a socket can do, in one run.
//!
//! A measure is a module with a `run` that prints its figures and returns its verdicts. A peer is
//! one more [`contender::Contender`]. The run fails if a target is missed.

#[cfg(target_os = "linux")]
mod bridge;
#[cfg(target_os = "linux")]
mod contender;
#[cfg(target_os = "linux")]
mod daemon;
#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod echo;
#[cfg(target_os = "linux")]
mod latency;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod rounds;
#[cfg(target_os = "linux")]
mod verdict;

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    if let [_, role, socket, reply] = &std::env::args().collect::<Vec<_>>()[..]
        && role == echo::ROLE
    {
        echo::serve(socket.as_ref(), reply.as_bytes());
    }
    let parts: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some(unknown) = parts.iter().find(|part| !["bridge", "socket"].contains(&part.as_str()))
    {
        eprintln!("the benchmark has no part {unknown:?}; name `bridge`, `socket` or neither");
        return std::process::ExitCode::FAILURE;
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|named| named == part);
    let mut verdicts = Vec::new();
    // First, since it starts this program again, and is not to be pinned.
    if wanted("bridge") {
        verdicts.extend(bridge::run());
    }
    if wanted("socket") {
        verdicts.extend(measure_socket());
    }
    verdict::conclude(&verdicts)
}

#[cfg(target_os = "linux")]
fn measure_socket() -> Vec<verdict::Verdict> {
    process::pin_to_one_core();
    let daemon = daemon::Daemon::start();
    let floor = echo::Echo::like(&daemon.contender);
    [latency::run(&floor.contender, &daemon.contender), memory::run(&daemon), disk::run(daemon)]
        .concat()
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the benchmark reads /proc and pins processes to a core; run it on Linux");
}
