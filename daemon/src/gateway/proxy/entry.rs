//! The proxy's port: who may use it, and where each tunnel leads.

use std::cell::Cell;
use std::rc::Rc;

use bearerd_proto::{Error, Result};
use hyper::body::Incoming;
use hyper::header::{HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use url::Url;

use super::authority;
use super::elsewhere::{self, BlindTunnel};
use super::head::{has_password, origin_of};
use super::logins::AtOrigin;
use super::opened::Opened;
use super::tls::Tls;
use crate::gateway::accounts::Accounts;
use crate::gateway::arrival::TimedStream;
use crate::gateway::body::Reply;
use crate::gateway::context::Progress;
use crate::gateway::inbound::{ActiveRequest, Inbound};
use crate::gateway::login::Login;
use crate::gateway::{listener, replies};
use crate::http::RUN_PROXY_USER;
use crate::issuer::Site;
use crate::secret::random_bytes;

pub struct Proxy {
    /// With the password in it.
    pub url: String,
    /// The certificate of the run's authority, as PEM.
    pub root: String,
    /// The names or addresses of the origins that it opens.
    pub hosts: Vec<String>,
    sites: Vec<Site>,
    logins: Vec<Rc<Login>>,
    accounts: Rc<Accounts>,
    /// `USER:PASSWORD`.
    credentials: String,
    tls: Tls,
}

/// What a connection becomes once its `CONNECT` has been answered.
enum Tunnel<'a> {
    Opened(&'a Site),
    Logins(AtOrigin<'a>),
    Blind(BlindTunnel),
}

impl Proxy {
    /// Serves for as long as the event loop runs. It opens TLS for the built-in brokers, and for the
    /// origins of `logins` and of the accounts that the run has by now.
    pub async fn open(accounts: Rc<Accounts>, logins: Vec<Rc<Login>>) -> Result<Rc<Self>> {
        let known = accounts.matching(|_| true);
        let sites = Site::all(known.iter().map(|it| &it.identity), &accounts.context.config);
        let of_logins =
            logins.iter().filter_map(|it| Some(it.url.host_str()?.trim_matches(['[', ']'])));
        let hosts: Vec<_> =
            sites.iter().map(Site::host).chain(of_logins).map(String::from).collect();
        let (root, tls) =
            authority::certify(hosts.iter().map(String::as_str)).map_err(|error| {
                Error::setup(format!("cannot make the proxy's certificate: {error}"))
                    .remedy("check the base URLs, or add `--no-proxy`")
            })?;
        let (port, descriptors) = (listener::bind().await?, accounts.context.descriptors.clone());
        let credentials = format!("{RUN_PROXY_USER}:{}", hex::encode(random_bytes::<16>()));
        let url = format!("http://{credentials}@{}", port.address());
        let proxy = Rc::new(Self { url, root, hosts, sites, logins, accounts, credentials, tls });
        let served = proxy.clone();
        listener::accept_all(port, descriptors, move |stream, it| served.clone().serve(stream, it));
        Ok(proxy)
    }

    async fn serve(self: Rc<Self>, stream: TimedStream, inbound: Rc<Inbound>) {
        let tunnel = Cell::new(None);
        let answer = async |request, active: &_| self.answer(request, active, &tunnel).await;
        let stream = listener::answer_all(stream, &inbound, answer).await;
        match stream.zip(tunnel.take()) {
            Some((stream, Tunnel::Opened(site))) => {
                Opened { accounts: &self.accounts, site }.serve(stream, &self.tls, &inbound).await;
            }
            Some((stream, Tunnel::Logins(logins))) => {
                Box::pin(logins.serve(stream, &self.tls, &inbound)).await
            }
            Some((stream, Tunnel::Blind(tunnel))) => tunnel.carry(stream, &inbound).await,
            None => {}
        }
    }

    async fn answer<'a>(
        &'a self,
        request: Request<Incoming>,
        active: &ActiveRequest,
        tunnel: &Cell<Option<Tunnel<'a>>>,
    ) -> Reply {
        let (head, body) = request.into_parts();
        if !has_password(&head, &self.credentials) {
            let cause = "this proxy is only for the program under `bearerd run`";
            let mut reply = replies::own(StatusCode::PROXY_AUTHENTICATION_REQUIRED, cause);
            // Some clients send the password only when asked for it.
            let challenge = HeaderValue::from_static(r#"Basic realm="bearerd run""#);
            reply.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
            return reply;
        }
        let origin = match origin_of(&head).and_then(|it| self.check_likeness(&it).map(|()| it)) {
            Ok(origin) => origin,
            Err(error) => return replies::own(StatusCode::FORBIDDEN, &error.message),
        };
        let site = self.site_at(&origin);
        let (accounts, context) = (&*self.accounts, &self.accounts.context);
        let logins = self.logins_at(&origin);
        let leads_to = match (site, head.method == Method::CONNECT) {
            (None, true) if !logins.logins.is_empty() => Tunnel::Logins(logins),
            (None, false) if !logins.logins.is_empty() => {
                return Box::pin(logins.answer(head, body, active)).await;
            }
            (Some(site), true) => Tunnel::Opened(site),
            (None, true) => match Box::pin(BlindTunnel::to(&origin, context, active)).await {
                Ok(tunnel) => Tunnel::Blind(tunnel),
                Err(error) => {
                    // Clients do not show the body of a reply to `CONNECT`.
                    context.warn("the proxy", &error.message);
                    return replies::own(StatusCode::BAD_GATEWAY, &error.message);
                }
            },
            // Older clients ask for an https URL outright.
            (Some(site), false) => {
                return Box::pin(Opened { accounts, site }.answer(head, body, active)).await;
            }
            (None, false) => {
                return Box::pin(elsewhere::forward(&origin, head, body, context, active)).await;
            }
        };
        tunnel.set(Some(leads_to));
        Reply::default()
    }

    fn site_at(&self, origin: &Url) -> Option<&Site> {
        self.sites.iter().find(|site| site.origin.origin() == origin.origin())
    }

    /// A tunnel names no scheme, so the host and the port decide.
    fn logins_at(&self, origin: &Url) -> AtOrigin<'_> {
        let is_there = |login: &&Login| {
            login.url.host() == origin.host()
                && login.url.port_or_known_default() == origin.port_or_known_default()
        };
        let logins = self.logins.iter().map(Rc::as_ref).filter(is_there).collect();
        AtOrigin { logins, context: &self.accounts.context }
    }

    /// Whether it must be the program's proxy for plain HTTP too.
    pub fn has_plain_origin(&self) -> bool {
        self.logins.iter().any(|login| login.url.scheme() == "http")
    }

    /// Stops an origin that a program may have meant for a broker's, and that we would not open.
    fn check_likeness(&self, origin: &Url) -> Result<()> {
        let (name, context) = (origin.domain().unwrap_or_default(), &self.accounts.context);
        if self.site_at(origin).is_some() {
            return Ok(());
        }
        let like =
            || self.sites.iter().filter(|it| it.is_a_brokers() && name.starts_with(it.host()));
        let Some(site) = like().next() else { return Ok(()) };
        let cause = if name != site.host() {
            format!("{name} only resembles {}, so nothing was sent", site.host())
        } else if like().any(|site| self.accounts.is_rehearsing(site)) {
            format!("nothing was sent to {}, since its account has a base URL", origin.authority())
        } else {
            // Brokers have their documents and lists of stocks on the usual port.
            if origin.port().is_some() {
                let advice =
                    "this port of the broker is not known, so its requests get no token from us";
                context.warn(origin.authority(), advice);
            }
            return Ok(());
        };
        context.note(Progress::Seen);
        context.warn("the proxy", &cause);
        Err(Error::setup(cause).remedy("correct the program's URL"))
    }
}
