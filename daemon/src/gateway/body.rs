//! A body on its way through: its start, which has been read and can be looked at, and
//! the rest as it comes.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bearerd_proto::{Error, ErrorCode, Result};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::censor::{Censor, Censoring};
use super::inbound::ActiveRequest;

pub type Reply = Response<Relayed>;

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
    /// Reads all of a request's body of at most `limit` bytes, and no more of a longer one than
    /// shows it to be so.
    pub async fn of_request(body: Incoming, limit: usize) -> Result<Self> {
        Self::read_while(body, limit, |_| true).await.map_err(|_| {
            let cause = "a request broke off, and was not sent";
            Error::new(ErrorCode::BadRequest, cause).remedy("send it whole")
        })
    }

    /// Reads a body up to `limit`, for as long as `wants_more` says so of what has been read.
    pub async fn read_while(
        mut body: Incoming,
        limit: usize,
        wants_more: impl Fn(&[u8]) -> bool,
    ) -> hyper::Result<Self> {
        let (mut start, mut ended) = (Vec::new(), body.is_end_stream());
        while !ended
            && start.len() as u64 + body.size_hint().lower() <= limit as u64
            && wants_more(&start)
        {
            let frame = body.frame().await.transpose()?;
            ended = frame.is_none() || body.is_end_stream();
            start.extend_from_slice(&data_of(frame));
        }
        Ok(Self { start: start.into(), rest: Some(body).filter(|_| !ended), ..Self::default() })
    }

    /// Keeps `request` active until this body, its reply's, has been sent or given up.
    pub fn keep_until_sent(&mut self, request: ActiveRequest) {
        self.request = Some(request);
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

    /// Calls `then` once the body has been read to its end, which may be now or never.
    pub fn at_end(&mut self, then: impl FnOnce() + 'static) {
        if self.rest.is_none() { then() } else { self.at_end = Some(Box::new(then)) }
    }

    /// The next chunk, before it is censored.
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
        Poll::Ready(Ok(data_of(frame)))
    }
}

/// Empty for trailers, and at the end.
fn data_of(frame: Option<Frame<Bytes>>) -> Bytes {
    frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default()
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
