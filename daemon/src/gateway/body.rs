//! A body on its way through: its start, which has been read and can be looked at, and
//! the rest as it comes.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::censor::{Censor, Censoring};

#[derive(Default)]
pub struct Relayed {
    start: Bytes,
    rest: Option<Incoming>,
    censoring: Option<Censoring>,
    at_end: Option<Box<dyn FnOnce()>>,
}

impl From<Bytes> for Relayed {
    fn from(start: Bytes) -> Self {
        Self { start, ..Self::default() }
    }
}

impl Relayed {
    /// Reads all of a body of at most `limit` bytes, and no more of a longer one than
    /// shows it to be so.
    pub async fn read(mut body: Incoming, limit: usize) -> hyper::Result<Self> {
        let (mut chunks, mut length) = (Vec::new(), 0);
        let mut ended = body.is_end_stream();
        while !ended && length + body.size_hint().lower() <= limit as u64 {
            let frame = body.frame().await.transpose()?;
            ended = frame.is_none() || body.is_end_stream();
            if let Some(chunk) = frame.and_then(|frame| frame.into_data().ok()) {
                length += chunk.len() as u64;
                chunks.push(chunk);
            }
        }
        let start = if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() };
        Ok(Self { start, rest: Some(body).filter(|_| !ended), ..Self::default() })
    }

    pub fn unread(body: Incoming) -> Self {
        Self { rest: Some(body), ..Self::default() }
    }

    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// All of it, if all has been read.
    pub fn whole(&self) -> Option<Bytes> {
        self.rest.is_none().then(|| self.start.clone())
    }

    pub fn censor(&mut self, censor: Rc<Censor>) {
        self.censoring = Some(Censoring::new(censor));
    }

    /// Calls `then` once the source has been read to its end, which may be now or never.
    pub fn at_end(&mut self, then: impl FnOnce() + 'static) {
        if self.rest.is_none() { then() } else { self.at_end = Some(Box::new(then)) }
    }

    /// The next chunk of the source, which is empty for trailers.
    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<Bytes>> {
        let Some(rest) = self.rest.as_mut().filter(|_| self.start.is_empty()) else {
            return Poll::Ready(Ok(std::mem::take(&mut self.start)));
        };
        let frame = ready!(Pin::new(&mut *rest).poll_frame(context)).transpose()?;
        if frame.is_none() || rest.is_end_stream() {
            self.rest = None;
            if let Some(then) = self.at_end.take() {
                then();
            }
        }
        Poll::Ready(Ok(frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default()))
    }
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        while !self.is_end_stream() {
            let mut chunk = ready!(self.poll_chunk(context))?;
            let is_last = self.is_end_stream();
            if let Some(censoring) = &mut self.censoring {
                chunk = censoring.pass(&chunk, is_last);
            }
            if !chunk.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
        }
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let held = self.censoring.as_ref().map_or(0, Censoring::held);
        let known = (self.start.len() + held) as u64;
        rest.map_or_else(SizeHint::default, |rest| SizeHint::with_exact(known + rest))
    }
}
