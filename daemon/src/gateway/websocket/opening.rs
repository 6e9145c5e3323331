//! The program's handshake, and the choice of where its websocket goes.

use bearerd_proto::{Error, ErrorCode, Result};
use hyper::Request;
use hyper::header::UPGRADE;
use hyper::http::request::Parts;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::handshake::{Connection, Handshake, Outcome};
use super::relay;
use super::tokens::Owners;
use crate::gateway::accounts::Accounts;
use crate::gateway::body::{Relayed, Reply};
use crate::gateway::context::Progress;
use crate::gateway::inbound::{ActiveRequest, Inbound};
use crate::gateway::listener::Stream;
use crate::gateway::replies;
use crate::issuer::Site;

/// Brokers allow a key one or two.
const MOST_WEBSOCKETS: usize = 32;

static WEBSOCKETS: Semaphore = Semaphore::const_new(MOST_WEBSOCKETS);

pub fn is_handshake(head: &Parts) -> bool {
    head.headers.get(UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// A websocket whose handshake is being accepted.
pub struct Websocket<'a> {
    owners: Owners<'a>,
    handshake: Handshake,
    /// `None` if only the first message's token can tell where it goes.
    broker: Option<Connection>,
    _counted: SemaphorePermit<'static>,
    _descriptors: OwnedSemaphorePermit,
}

impl<'a> Websocket<'a> {
    /// The reply to the handshake of a caller that has proved itself, and the websocket if that
    /// accepts it.
    pub async fn open(
        accounts: &'a Accounts,
        site: &'a Site,
        head: Parts,
        active: &ActiveRequest,
    ) -> (Reply, Option<Self>) {
        let owners = Owners { accounts, site };
        accounts.context.note(Progress::Seen);
        let path = head.uri.path();
        if accounts.context.is_read_only && !site.api.websocket_paths().contains(&path) {
            let message = owners.block(&format!("a websocket to {path}"));
            return (replies::blocked(site.api, &message), None);
        }
        active.protect();
        Self::try_open(owners, head).await.unwrap_or_else(|error| {
            owners.warn(&error.message);
            (replies::unsent(site.api, &error), None)
        })
    }

    async fn try_open(owners: Owners<'a>, head: Parts) -> Result<(Reply, Option<Self>)> {
        let request = Request::from_parts(head, ());
        let mut reply = create_response_with_body(&request, Relayed::default).map_err(|error| {
            Error::new(ErrorCode::BadRequest, format!("a handshake is malformed ({error})"))
                .remedy("open the websocket with a library for RFC 6455")
        })?;
        let _counted = WEBSOCKETS.try_acquire().map_err(|_| {
            Error::new(ErrorCode::Busy, format!("{MOST_WEBSOCKETS} websockets are open already"))
                .remedy("close one first")
        })?;
        let _descriptors = owners.accounts.context.descriptors.reserve_tunnel()?;
        let handshake = Handshake::of_program(request.into_parts().0, owners).await?;
        let owners_destination = handshake.account.as_ref().map(|it| owners.destination(it));
        let mut broker = None;
        if let Some(origin) = owners_destination.or_else(|| owners.common_destination()) {
            match handshake.make(&origin).await? {
                Outcome::Refused(refusal) => return Ok((refusal, None)),
                Outcome::Accepted(connection, headers) => {
                    reply.headers_mut().extend(headers);
                    broker = Some(connection);
                }
            }
        }
        Ok((reply, Some(Self { owners, handshake, broker, _counted, _descriptors })))
    }

    /// Relays it until it ends.
    pub async fn carry(self, program: impl Stream, inbound: &Inbound) {
        inbound.protect();
        relay::carry(self.owners, &self.handshake, self.broker, program).await;
    }
}
