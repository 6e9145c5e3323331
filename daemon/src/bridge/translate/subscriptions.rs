//! `subscriptions/listen`, served by the bridge from what an older server sends unasked.

use std::rc::Rc;

use bearerd_proto::Result;
use serde_json::{Value, json};

use crate::bridge::host::Host;
use crate::bridge::mcp::{ACKNOWLEDGED, LISTS, SUBSCRIPTION_ID};
use crate::bridge::message::{Message, Object, Raw};
use crate::bridge::transport::Session;
use crate::bridge::weak_list::WeakList;

const UPDATED: &str = "notifications/resources/updated";

/// The host's open subscriptions.
pub struct Subscriptions {
    capabilities: Value,
    /// Each lives as long as its request.
    open: WeakList<Subscription>,
}

struct Subscription {
    id: Option<Raw>,
    methods: Vec<String>,
    uris: Vec<String>,
}

impl Subscriptions {
    pub fn new(capabilities: Value) -> Self {
        Self { capabilities, open: WeakList::new() }
    }

    /// Whether a host gets this notification only by subscribing.
    pub fn covers(method: &str) -> bool {
        method == UPDATED || method.ends_with("/list_changed")
    }

    /// Ends only in a failure, or by being dropped.
    pub async fn serve(
        &self,
        request: &Message,
        session: &Rc<Session>,
        host: &Host,
    ) -> Result<Message> {
        let wanted = request.body().child("notifications");
        let (mut agreed, mut methods, mut uris) = (Object::default(), Vec::new(), Vec::new());
        for (list, field) in LISTS {
            if wanted.get(field) == Some(true) && self.capabilities[list]["listChanged"] == true {
                agreed.set(field, &true);
                methods.push(format!("notifications/{list}/list_changed"));
            }
        }
        if self.capabilities["resources"]["subscribe"] == true {
            for uri in wanted.get::<Vec<String>>("resourceSubscriptions").unwrap_or_default() {
                let subscribe = Message::request("resources/subscribe", &json!({ "uri": uri }));
                if !session.call(&subscribe, &host.outbox).await?.is_error {
                    uris.push(uri);
                }
            }
        }
        if !uris.is_empty() {
            agreed.set("resourceSubscriptions", &uris);
        }
        let subscription = Rc::new(Subscription { id: request.id.clone(), methods, uris });
        let acknowledgement =
            Message::notification(ACKNOWLEDGED, &json!({ "notifications": agreed }));
        host.send(subscription.tag(&acknowledgement)).await;
        self.open.add(Rc::downgrade(&subscription));
        std::future::pending().await
    }

    pub async fn publish(&self, notification: &Message, host: &Host) {
        for subscription in self.open.oldest_first().filter(|it| it.wants(notification)) {
            host.send(subscription.tag(notification)).await;
        }
    }
}

impl Subscription {
    fn wants(&self, notification: &Message) -> bool {
        match notification.method() {
            // An update may name a part of the resource that was subscribed to.
            UPDATED => notification.body().get::<String>("uri").is_some_and(|updated| {
                self.uris.iter().any(|uri| {
                    let rest = updated.strip_prefix(uri.trim_end_matches('/'));
                    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#', '?']))
                })
            }),
            method => self.methods.iter().any(|wanted| wanted == method),
        }
    }

    fn tag(&self, notification: &Message) -> Message {
        notification.with_meta(|meta| meta.set(SUBSCRIPTION_ID, &self.id))
    }
}
