//! A tunnel to a site, whose TLS ends here.

use std::cell::Cell;
use std::rc::Rc;

use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use tokio::io::AsyncWriteExt;

use super::elsewhere;
use super::tls::{self, Tls};
use crate::gateway::accounts::Accounts;
use crate::gateway::body::Reply;
use crate::gateway::context::Progress;
use crate::gateway::inbound::{ActiveRequest, Inbound};
use crate::gateway::keys::BroughtKeys;
use crate::gateway::listener::{self, Stream};
use crate::gateway::router::Router;
use crate::gateway::websocket::{self, Websocket};
use crate::gateway::{headers, replies};
use crate::issuer::{Site, SiteKind};

const DISTRUST: &str = "the program does not trust this run's certificate; have it use the roots in \
    SSL_CERT_FILE, or give it the base URL (`--url-var NAME`) and add `--no-proxy`";
/// Some runtimes look at the certificate only after the handshake, and then just close.
const UNUSED: &str = "the program closed its connection with no request; if it does not trust this \
    run's certificate, have it use the roots in SSL_CERT_FILE, or give it the base URL \
    (`--url-var NAME`) and add `--no-proxy`";

pub struct Opened<'a> {
    pub accounts: &'a Accounts,
    pub site: &'a Site,
}

impl Opened<'_> {
    pub async fn serve(&self, stream: impl Stream, tls: &Tls, inbound: &Rc<Inbound>) {
        let context = &self.accounts.context;
        context.note(Progress::Connected);
        let Some(handshake) = tls.accept(stream, inbound).await else { return };
        let failure = handshake.as_ref().err().and_then(|error| tls::warning_of(error, DISTRUST));
        let (was_used, accepted) = (Cell::new(false), Cell::new(None));
        let answer = async |request: Request<Incoming>, active: &_| {
            was_used.set(true);
            // If this is only for a public document, the program's calls may still go round us.
            context
                .progress
                .update(|it| if it == Progress::Connected { Progress::Nothing } else { it });
            let (head, body) = request.into_parts();
            if !websocket::is_handshake(&head)
                || headers::check_addressee(&head, &hosts(self.site)).is_err()
            {
                return self.answer(head, body, active).await;
            }
            let (reply, websocket) =
                Box::pin(Websocket::open(self.accounts, self.site, head, active)).await;
            accepted.set(websocket.map(Box::new));
            reply
        };
        if let Ok(stream) = handshake
            && let Some(mut stream) = listener::answer_all(stream, inbound, answer).await
        {
            match accepted.take() {
                Some(websocket) => Box::pin(websocket.carry(stream, inbound)).await,
                None => drop(stream.shutdown().await),
            }
        }
        if failure.is_some() || (!was_used.get() && context.progress.get() != Progress::Seen) {
            context.note(Progress::Seen);
            context.warn(self.site.origin.authority(), failure.as_deref().unwrap_or(UNUSED));
        }
    }

    pub async fn answer(&self, mut head: Parts, body: Incoming, active: &ActiveRequest) -> Reply {
        let &Self { accounts, site } = self;
        if let Err(error) = headers::check_addressee(&head, &hosts(site)) {
            accounts.context.warn(site.origin.authority(), &error.message);
            return replies::own(StatusCode::FORBIDDEN, &error.message);
        }
        headers::reduce_to_path(&mut head, "");
        if self.concerns_no_account(&head) {
            let context = &accounts.context;
            return Box::pin(elsewhere::forward(&site.origin, head, body, context, active)).await;
        }
        Router { accounts, site, is_proven: true }.answer(head, body, active).await
    }

    /// As a request for a public document does, or any other to an issuer's own host.
    fn concerns_no_account(&self, head: &Parts) -> bool {
        let &Self { accounts, site } = self;
        let has_credential = head.headers.contains_key(AUTHORIZATION)
            || BroughtKeys::in_headers(head, site.api).is_some();
        let values = head.headers.values().map(HeaderValue::as_bytes);
        let mut texts = values.chain(head.uri.query().map(str::as_bytes));
        let is_public = head.method.is_safe() && !has_credential;
        (is_public || site.kind == SiteKind::Tokens)
            && site.auth_endpoint(head.uri.path()).is_none()
            && !accounts.is_rehearsing(site)
            && !texts.any(|text| accounts.has_stand_in_in(text))
    }
}

/// The values of `Host` that mean `site`. Some programs write the header themselves, with no port.
fn hosts(site: &Site) -> [String; 3] {
    let (host, port) = (site.origin.host_str(), site.origin.port_or_known_default());
    let (host, port) = (host.unwrap_or_default(), port.unwrap_or_default());
    [format!("{host}:{port}"), format!("{host}.:{port}"), host.into()]
}
