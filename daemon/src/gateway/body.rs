//! A body on its way through: its start, which has been read and can be looked at, and
//! the rest as it comes.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::censor::{Censor, Censoring};
use super::descriptors::ActiveRequest;

#[derive(Default)]
pub struct Relayed {
    start: Bytes,
    rest: Option<Incoming>,
    censoring: Option<Censoring>,
    at_end: Option<Box<dyn FnOnce()>>,
    request: Option<ActiveRequest>,
}

impl From<Bytes> for Relayed {
    fn from(start: Bytes) -> Self {
        Self { start, ..Self::default() }
    }
}

impl Relayed {
    /// Reads all of a body of at most `limit` bytes, and no more of a longer one than
    /// shows it to be so.
    pub async fn read(body: Incoming, limit: usize) -> hyper::Result<Self> {
        Self::read_while(body, limit, |_| true).await
    }

    /// The same, but only for as long as `wants_more` says so of what has been read.
    pub async fn read_while(
        mut body: Incoming,
        limit: usize,
        wants_more: impl Fn(&[u8]) -> bool,
    ) -> hyper::Result<Self> {
        let mut start = Bytes::new();
        let mut ended = body.is_end_stream();
        while !ended
            && start.len() as u64 + body.size_hint().lower() <= limit as u64
            && wants_more(&start)
        {
            let frame = body.frame().await.transpose()?;
            ended = frame.is_none() || body.is_end_stream();
            let chunk = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
            if start.is_empty() {
                start = chunk;
            } else {
                let mut joined = BytesMut::from(start);
                joined.extend_from_slice(&chunk);
                start = joined.freeze();
            }
        }
        Ok(Self { start, rest: Some(body).filter(|_| !ended), ..Self::default() })
    }

    /// Keeps `guard` until the body has been sent or given up.
    pub fn hold(&mut self, guard: ActiveRequest) {
        self.request = Some(guard);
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
