//! What is not for an account goes on as it is, through the user's own proxy if there is one.

use std::rc::Rc;

use bearerd_proto::{Error, Result};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use crate::gateway::body::{Relayed, Reply};
use crate::gateway::context::Context;
use crate::gateway::inbound::{ActiveRequest, Inbound};
use crate::gateway::listener::Stream;
use crate::gateway::upstream::Upstream;
use crate::gateway::{headers, replies};
use crate::http::{self, Connector};

/// One TLS record. Each tunnel keeps two such buffers, and there may be thousands of tunnels.
const BUFFER_BYTES: usize = 16 << 10;

/// A connection to a host, whose TLS is between that host and the program.
pub struct BlindTunnel {
    host: Box<dyn http::Stream>,
    _descriptors: OwnedSemaphorePermit,
}

impl BlindTunnel {
    pub async fn to(origin: &Url, context: &Context, active: &ActiveRequest) -> Result<Self> {
        let _descriptors = context.descriptors.reserve_tunnel()?;
        active.protect();
        Ok(Self { host: Connector::without_tls(origin)?.connect().await?, _descriptors })
    }

    pub fn over(host: Box<dyn http::Stream>, _descriptors: OwnedSemaphorePermit) -> Self {
        Self { host, _descriptors }
    }

    pub async fn carry(self, mut program: impl Stream, inbound: &Inbound) {
        inbound.protect();
        let host = &mut TokioIo::new(self.host);
        let copy = tokio::io::copy_bidirectional_with_sizes;
        let _ = copy(&mut program, host, BUFFER_BYTES, BUFFER_BYTES).await;
    }
}

/// Sends one request to `origin` with nothing of ours in it, and gives the reply.
pub async fn forward(
    origin: &Url,
    mut head: Parts,
    body: Incoming,
    context: &Rc<Context>,
    active: &ActiveRequest,
) -> Reply {
    headers::reduce_to_path(&mut head, "");
    headers::drop_hop_by_hop(&mut head.headers);
    let round_trip = async {
        let request = Request::from_parts(head, Relayed::of_request(body, 0).await?);
        drop(active.unless_evicted(active.reserve_descriptors(false)).await?);
        let upstream = Upstream::new(origin.as_str(), context.descriptors.clone())?;
        let reply = upstream.send(upstream.connect().await?, request, |_, _| false).await;
        reply.map_err(|_| Error::setup(format!("no whole reply came from {}", origin.authority())))
    };
    let mut reply =
        round_trip.await.unwrap_or_else(|it| replies::own(StatusCode::BAD_GATEWAY, &it.message));
    headers::drop_hop_by_hop(reply.headers_mut());
    reply
}
