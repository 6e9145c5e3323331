//! Input that is endless, too large or deeply nested, given to processes whose memory and CPU time
//! are capped. The limits that have a test beside their feature run under the same caps.

mod daemon;
mod files;
mod gateway;
mod hosts;
mod streams;

use std::io::Write;

/// Writes `start`, and then `filler` until the reader hangs up.
fn write_without_end(mut stream: impl Write, start: &str, filler: &str) {
    let block = filler.repeat((64 << 10) / filler.len());
    let _ = stream.write_all(start.as_bytes());
    while stream.write_all(block.as_bytes()).is_ok() {}
}

fn nested() -> String {
    "[".repeat(300_000) + &"]".repeat(300_000)
}
