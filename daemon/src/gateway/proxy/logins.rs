//! A tunnel to the origin of a login.

use std::cell::Cell;
use std::rc::Rc;

use bearerd_proto::{CallOutcome, Error, Result};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::UPGRADE;
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use tokio::io::AsyncWriteExt;

use super::elsewhere::BlindTunnel;
use super::tls::{self, Tls};
use crate::gateway::body::{Relayed, Reply};
use crate::gateway::context::Context;
use crate::gateway::headers;
use crate::gateway::inbound::{ActiveRequest, Inbound};
use crate::gateway::listener::{self, Stream};
use crate::gateway::login::Login;

const DISTRUST: &str = "the program does not trust this run's certificate; have it use the roots in \
    SSL_CERT_FILE, or add `--no-proxy`";

/// The logins at one origin. There is at least one.
pub struct AtOrigin<'a> {
    pub logins: Vec<&'a Login>,
    pub context: &'a Context,
}

impl AtOrigin<'_> {
    pub async fn serve(&self, stream: impl Stream, tls: &Tls, inbound: &Rc<Inbound>) {
        // Node asks for a tunnel to a plain origin too.
        if self.logins[0].url.scheme() == "http" {
            return self.answer_all(stream, inbound).await;
        }
        let Some(handshake) = tls.accept(stream, inbound).await else { return };
        match handshake {
            Ok(stream) => self.answer_all(stream, inbound).await,
            Err(error) => {
                if let Some(failure) = tls::warning_of(&error, DISTRUST) {
                    self.logins[0].warn(&failure);
                }
            }
        }
    }

    async fn answer_all(&self, stream: impl Stream, inbound: &Rc<Inbound>) {
        let upgraded = Cell::new(None);
        let answer = async |request: Request<Incoming>, active: &_| {
            let (head, body) = request.into_parts();
            if !head.headers.contains_key(UPGRADE) {
                return self.answer(head, body, active).await;
            }
            let login = self.login_of(&head);
            let (reply, tunnel) = Box::pin(self.upgrade(login, head, body))
                .await
                .unwrap_or_else(|it| (login.unsent(&it), None));
            upgraded.set(tunnel);
            reply
        };
        if let Some(mut stream) = listener::answer_all(stream, inbound, answer).await {
            match upgraded.take() {
                Some(tunnel) => tunnel.carry(stream, inbound).await,
                None => drop(stream.shutdown().await),
            }
        }
    }

    pub async fn answer(&self, mut head: Parts, body: Incoming, active: &ActiveRequest) -> Reply {
        headers::reduce_to_path(&mut head, "");
        self.login_of(&head).relay(head, body, active).await
    }

    /// A request that brings none of their tokens goes on as it is, whichever login takes it.
    fn login_of(&self, head: &Parts) -> &Login {
        self.logins.iter().find(|login| login.is_brought_by(head)).unwrap_or(&self.logins[0])
    }

    /// Makes a websocket's handshake with the current token. What follows it is not looked into.
    async fn upgrade(
        &self,
        login: &Login,
        head: Parts,
        body: Incoming,
    ) -> Result<(Reply, Option<BlindTunnel>)> {
        let record = match login.admit(&head) {
            Ok(record) => record,
            Err(blocked) => return Ok((*blocked, None)),
        };
        let descriptors = self.context.descriptors.reserve_tunnel()?;
        let request =
            Request::from_parts(login.signed(&head, &login.token_for(&head).await?)?, body);
        let connector = &login.upstream.connector;
        let failed = |error: hyper::Error| -> Error { connector.failed(&error) };
        let (mut sender, connection) =
            http1::handshake(connector.connect().await?).await.map_err(failed)?;
        tokio::task::spawn_local(connection.with_upgrades());
        let outcome = |sent: &hyper::Result<_>| {
            if sent.is_ok() { CallOutcome::Sent } else { CallOutcome::Unknown }
        };
        let mut reply =
            record.sending(sender.send_request(request), outcome).await.map_err(failed)?;
        let tunnel = match reply.status() {
            StatusCode::SWITCHING_PROTOCOLS => {
                let host = hyper::upgrade::on(&mut reply).await.map_err(failed)?;
                Some(BlindTunnel::over(Box::new(host), descriptors))
            }
            _ => None,
        };
        let (head, body) = reply.into_parts();
        Ok((
            Reply::from_parts(head, Relayed::read_while(body, 0, |_| false).await.map_err(failed)?),
            tunnel,
        ))
    }
}
