//! The program behind `bench/run`.

#[cfg(target_os = "linux")]
use bearerd_bench::main;

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the benchmark reads /proc and pins processes to cores; run it on Linux");
}
