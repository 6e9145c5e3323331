//! What a command leaves behind: data, a message, an exit code.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bearerd_proto::{Error, ErrorCode, Result, encode_error, encode_reply, printable};
use serde::Serialize;

use crate::config;

// From sysexits.h.
const NO_DAEMON: u8 = 69;
const TRY_LATER: u8 = 75;
const LOG_IN: u8 = 77;
const FIX_YOUR_SETUP: u8 = 78;

static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Writes data. A reader that has left, as `head` does, is no failure.
pub fn write(data: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            READER_HAS_LEFT.store(true, Relaxed)
        }
        Err(error) => return Err(Error::setup(format!("cannot write the output: {error}"))),
        Ok(()) => {}
    }
    Ok(())
}

/// Whether a write has found that nobody reads stdout.
pub fn reader_has_left() -> bool {
    READER_HAS_LEFT.load(Relaxed)
}

/// Writes one line of data.
pub fn line(text: &str) -> Result<()> {
    write(format!("{text}\n").as_bytes())
}

/// Writes the outcome as the wire would carry it, so that a program reads failures the same way.
pub fn json<T: Serialize>(outcome: Result<T>) -> Result<()> {
    let outcome = outcome.map_err(config::with_own_cause);
    write(&outcome.as_ref().map_or_else(encode_error, encode_reply))?;
    outcome.map(drop)
}

/// The columns that `text` takes in a terminal, where a Korean letter takes two.
pub fn width(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}

/// `cells` as one line of a table.
pub fn table_line(cells: &[String], widths: &[usize]) -> String {
    let padded = |(cell, wanted): (&String, &usize)| {
        format!("{cell}{}  ", " ".repeat(wanted.saturating_sub(width(cell))))
    };
    printable(cells.iter().zip(widths).map(padded).collect::<String>().trim_end())
}

/// Tells the person at the terminal.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "bearerd: {}", printable(message));
}

/// `error` in words, with the time to wait.
pub fn explain(error: &Error) -> String {
    match error.retry_after {
        Some(seconds) => format!("{error} (next attempt in {seconds} s)"),
        None => error.message.clone(),
    }
}

/// Whether trying later may be all that it takes.
pub fn may_pass(code: ErrorCode) -> bool {
    use ErrorCode::{Busy, IssuerUnavailable, NoAnswer, RateLimited};
    matches!(code, IssuerUnavailable | RateLimited | Busy | NoAnswer)
}

/// Reports `error`, and gives the exit code of its kind.
pub fn fail(error: &Error) -> ExitCode {
    let error = &config::with_own_cause(error.clone());
    say(&explain(error));
    ExitCode::from(match error.code {
        ErrorCode::LoginRequired => LOG_IN,
        ErrorCode::NoDaemon => NO_DAEMON,
        code if may_pass(code) => TRY_LATER,
        _ => FIX_YOUR_SETUP,
    })
}
