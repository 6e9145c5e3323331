//! The server-sent events in the body of one response.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

/// Put after the body, since the parser reports `retry` only with a finished event. The `?` makes
/// a number that was cut off invalid, and the blank line finishes the event.
const CLOSING: &[u8] = b"?\n\n";

/// More bytes came than the limit allows.
#[derive(Debug, thiserror::Error)]
#[error("too many bytes")]
pub struct PastLimit;

pub struct Events {
    events: SseByteStream<LocalBoxStream<'static, Result<Bytes, PastLimit>>>,
    bytes_read: Rc<Cell<usize>>,
    has_body_ended: Rc<Cell<bool>>,
}

impl Events {
    /// It fails and ends once `limit` bytes have come since [`reset_limit`](Self::reset_limit).
    pub fn new(response: Response, limit: usize) -> Self {
        let bytes_read = Rc::new(Cell::new(0));
        let count = bytes_read.clone();
        // WHATWG has invalid UTF-8 replaced before parsing. The parser alone would end the stream.
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let decoded = move |chunk: Bytes| {
            if count.get() > limit {
                return Err(PastLimit);
            }
            let longest = decoder.max_utf8_buffer_length(chunk.len()).ok_or(PastLimit)?;
            let mut text = String::with_capacity(longest);
            let _ = decoder.decode_to_string(&chunk, &mut text, false);
            count.update(|count| count + text.len());
            Ok(Bytes::from(text))
        };
        let chunks = stream::unfold(response, async |mut response| {
            Some((next_chunk(&mut response).await.ok()??, response))
        });
        let has_body_ended = Rc::new(Cell::new(false));
        let has_ended = has_body_ended.clone();
        let closing = stream::iter([Ok(CLOSING.into())]).inspect(move |_| has_ended.set(true));
        let events = SseByteStream::new(chunks.map(decoded).chain(closing).boxed_local());
        Self { events, bytes_read, has_body_ended }
    }

    /// `None` when the response has ended or broken.
    pub async fn next(&mut self) -> Option<Result<Sse, PastLimit>> {
        let Ok(event) = self.events.next().await? else { return Some(Err(PastLimit)) };
        // Of an event that was cut off, WHATWG keeps only a whole `retry` line.
        let cut_off = Sse { retry: event.retry, ..Sse::default() };
        Some(Ok(if self.has_body_ended.get() { cut_off } else { event }))
    }

    pub fn reset_limit(&self) {
        self.bytes_read.set(0);
    }
}

/// Decompressed. A few compressed bytes can make many chunks with no wait between, so other tasks
/// get a turn.
pub async fn next_chunk(response: &mut Response) -> reqwest::Result<Option<Bytes>> {
    tokio::task::consume_budget().await;
    response.chunk().await
}
