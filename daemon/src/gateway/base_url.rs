//! The listener behind a base URL, which a program takes for the origin of a site.

use std::rc::Rc;

use bearerd_proto::{Error, Identity, Result};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};

use super::accounts::Accounts;
use super::body::Reply;
use super::inbound::ActiveRequest;
use super::router::Router;
use super::{headers, listener, replies};
use crate::issuer::Site;

/// Plain HTTP on a port of 127.0.0.1, for all the accounts that share an issuer and an origin.
pub struct BaseUrl {
    pub site: Site,
    accounts: Rc<Accounts>,
    /// The values of `Host` that mean this listener.
    hosts: [String; 2],
}

impl BaseUrl {
    /// Serves the site of `account` for as long as the event loop runs.
    pub async fn open(accounts: Rc<Accounts>, account: &Identity) -> Result<Rc<Self>> {
        let site = Site::of(account, &accounts.context.config);
        let site = site.ok_or_else(|| Error::setup("an account's origin is no URL"))?;
        let (port, descriptors) = (listener::bind().await?, accounts.context.descriptors.clone());
        let hosts =
            ["127.0.0.1", "localhost"].map(|host| format!("{host}:{}", port.address().port()));
        let base_url = Rc::new(Self { site, accounts, hosts });
        let served = base_url.clone();
        listener::accept_all(port, descriptors, move |stream, inbound| {
            let served = served.clone();
            async move {
                let answer = async |request, active: &_| served.answer(request, active).await;
                listener::answer_all(stream, &inbound, answer).await;
            }
        });
        Ok(base_url)
    }

    pub fn url(&self, account: &Identity) -> String {
        self.origin() + self.site.api.path_prefix(account.is_virtual())
    }

    pub(super) fn origin(&self) -> String {
        format!("http://{}", self.hosts[0])
    }

    async fn answer(&self, request: Request<Incoming>, active: &ActiveRequest) -> Reply {
        let (mut head, body) = request.into_parts();
        if let Err(error) = headers::check_addressee(&head, &self.hosts) {
            return replies::own(StatusCode::FORBIDDEN, &error.message);
        }
        headers::reduce_to_path(&mut head, self.site.api.path_prefix(true));
        let router = Router { accounts: &self.accounts, site: &self.site, is_proven: false };
        router.answer(head, body, active).await
    }
}
