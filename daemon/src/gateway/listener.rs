//! The listener behind a base URL: plain HTTP on a port of 127.0.0.1.

use std::convert::Infallible;
use std::rc::Rc;

use bearerd_proto::{Error, Result};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;

use super::account::Account;
use super::arrival::{Acceptor, TimedStream};
use super::body::Reply;
use super::inbound::{ActiveRequest, Descriptors, Inbound};
use super::{headers, replies, router};
use crate::loopback::Listener;

/// A base URL that a program takes for the origin of one account.
pub struct Gateway {
    pub account: Rc<Account>,
    /// The values of `Host` that mean this listener.
    hosts: [String; 2],
    /// The path of the base URL, which the broker is not sent.
    prefix: &'static str,
}

impl Gateway {
    /// Serves `account` on a free port for as long as the event loop runs.
    pub async fn open(account: Account, descriptors: Rc<Descriptors>) -> Result<Rc<Self>> {
        let cannot = |error| Error::setup(format!("cannot listen on 127.0.0.1: {error}"));
        let listener = Listener::bind(0).await.map_err(cannot)?;
        let hosts =
            ["127.0.0.1", "localhost"].map(|host| format!("{host}:{}", listener.address().port()));
        let prefix = account.api.path_prefix(account.identity.is_virtual());
        let gateway = Rc::new(Self { account: Rc::new(account), hosts, prefix });
        tokio::task::spawn_local(gateway.clone().accept(Acceptor::new(listener), descriptors));
        Ok(gateway)
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.hosts[0], self.prefix)
    }

    async fn accept(self: Rc<Self>, mut acceptor: Acceptor, descriptors: Rc<Descriptors>) {
        loop {
            let (stream, arrivals) = acceptor.accept().await;
            tokio::task::spawn_local(self.clone().serve(stream, descriptors.register(arrivals)));
            descriptors.make_room().await;
        }
    }

    async fn serve(self: Rc<Self>, stream: TimedStream, inbound: Rc<Inbound>) {
        // hyper drops this future when the program leaves, and so nothing is sent for it.
        let service = service_fn(|request| async {
            let active = inbound.begin(&request);
            let mut reply = self.answer(request, &active).await;
            if active.was_evicted() {
                reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            reply.body_mut().keep_until_sent(active);
            Ok::<_, Infallible>(reply)
        });
        // Our own headers are spelled as brokers spell them. Relayed ones keep their spelling.
        let mut server = http1::Builder::new();
        tokio::select! {
            // A request that has come meanwhile is read first, and so is not cut off.
            biased;
            _ = server.title_case_headers(true).serve_connection(TokioIo::new(stream), service) => {}
            () = inbound.evicted_while_idle() => {}
        }
    }

    async fn answer(&self, request: Request<Incoming>, active: &ActiveRequest) -> Reply {
        let (mut head, body) = request.into_parts();
        if let Err(error) = headers::check_addressee(&head, &self.hosts) {
            return replies::own(StatusCode::FORBIDDEN, &error.message);
        }
        headers::reduce_to_path(&mut head, self.prefix);
        router::answer(&self.account, head, body, active).await
    }
}
