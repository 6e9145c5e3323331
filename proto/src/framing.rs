//! Splits a byte stream into lines, in bounded memory, whoever does the reading.

use crate::{Error, ErrorCode, Result};

/// The longest line in either direction, without its newline.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// Fits a token request, and keeps an idle connection small.
const REQUEST_BYTES: usize = 1024;
/// Fits a long token, which then takes one read.
const REPLY_BYTES: usize = 16 << 10;

/// A read buffer that yields whole lines.
///
/// Read into [`space`](Self::space), report the count with [`filled`](Self::filled), and call
/// [`next_line`](Self::next_line) until it returns `None`.
pub struct Lines {
    buffer: Vec<u8>,
    /// The buffer's size while it holds no longer line.
    usual_size: usize,
    start: usize,
    /// Bytes before this offset hold no newline that has not been yielded.
    searched: usize,
    end: usize,
    skipping_long_line: bool,
}

impl Default for Lines {
    fn default() -> Self {
        let (buffer, usual_size) = (Vec::new(), REQUEST_BYTES);
        Self { buffer, usual_size, start: 0, searched: 0, end: 0, skipping_long_line: false }
    }
}

impl Lines {
    /// For a client, which has few connections and gets the longer lines.
    pub fn for_replies() -> Self {
        Self { usual_size: REPLY_BYTES, ..Self::default() }
    }

    /// Where to read the next bytes. Never empty.
    pub fn space(&mut self) -> &mut [u8] {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.searched -= self.start;
        self.start = 0;
        if self.end == 0 && self.buffer.len() > self.usual_size && !self.skipping_long_line {
            self.buffer = Vec::new();
        }
        if self.end == self.buffer.len() {
            let size = (self.end * 4).clamp(self.usual_size, MAX_LINE_BYTES + 1);
            self.buffer.resize(size.max(self.end + 1), 0);
        }
        &mut self.buffer[self.end..]
    }

    /// The memory that it holds.
    pub fn bytes_held(&self) -> usize {
        self.buffer.len()
    }

    /// Records that `count` bytes were read into [`space`](Self::space).
    pub fn filled(&mut self, count: usize) {
        self.end += count;
    }

    /// The stream has ended. Completes a last line that lacks its newline, and returns whether there was one.
    pub fn finish(&mut self) -> bool {
        let unfinished = self.start < self.end;
        if unfinished {
            self.space()[0] = b'\n';
            self.filled(1);
        }
        unfinished
    }

    /// The next whole line. A line past the limit gives one error, and its rest is dropped.
    pub fn next_line(&mut self) -> Option<Result<&[u8]>> {
        while let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..self.end]) {
            let line = self.start..self.searched + offset;
            self.start = line.end + 1;
            self.searched = self.start;
            if !std::mem::take(&mut self.skipping_long_line) {
                return Some(Ok(&self.buffer[line]));
            }
        }
        self.searched = self.end;
        if self.skipping_long_line {
            self.start = self.end;
        } else if self.end - self.start > MAX_LINE_BYTES {
            self.start = self.end;
            self.skipping_long_line = true;
            let cause = "the line is longer than 1 MiB";
            return Some(
                Err(Error::new(ErrorCode::BadRequest, cause).remedy("send a shorter one")),
            );
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length of each line, or `None` for a refused one.
    fn split(mut input: &[u8], chunk: usize) -> Vec<Option<usize>> {
        let mut lines = Lines::default();
        let mut found = Vec::new();
        while !input.is_empty() {
            let space = lines.space();
            let count = space.len().min(chunk).min(input.len());
            space[..count].copy_from_slice(&input[..count]);
            input = &input[count..];
            lines.filled(count);
            while let Some(line) = lines.next_line() {
                found.push(line.ok().map(<[u8]>::len));
            }
            assert!(lines.buffer.len() <= MAX_LINE_BYTES + 1);
        }
        found
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        let lengths = [3, 0, 5000, MAX_LINE_BYTES, MAX_LINE_BYTES + 1, 2, 3 * MAX_LINE_BYTES, 7];
        let input: String = lengths.iter().map(|&length| "x".repeat(length) + "\n").collect();
        let expected = lengths.map(|length| Some(length).filter(|&n| n <= MAX_LINE_BYTES));
        for chunk in [61, 1024, 65_537, usize::MAX] {
            assert_eq!(split(input.as_bytes(), chunk), expected, "chunks of {chunk}");
        }
    }
}
