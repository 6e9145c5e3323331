//! What a holder and the daemon say to each other. The holder has the secrets and makes the
//! requests; the daemon decides when, and keeps the tokens. None of these has a `Debug`, since most
//! can hold a token.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Identity, IssuedToken};

/// What one environment can lend. It names secrets only by one-way digests.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Offers {
    /// Its accounts. Their positions in this list name them in the messages that follow.
    pub offers: Vec<Offer>,
    /// The sender's [`EnvironmentOffer::route`], by which it reaches their issuers too.
    #[serde(default)]
    pub route: String,
    /// What it has for logins. Its position is the one after the last account's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentOffer>,
}

/// An account whose secret the sender has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The account.
    pub identity: Identity,
    /// The key of its cached token, in hex. It is derived one-way, and also tells secrets apart.
    pub sealing_key: String,
}

/// The sender's route, and the variables that `config.toml` names for logins.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvironmentOffer {
    /// A digest of its proxy and root certificate variables. Empty if none is set.
    pub route: String,
    /// A digest of each value, by the variable's name.
    pub variables: BTreeMap<String, String>,
}

/// The reply to `offer` and `hold`.
#[derive(Serialize, Deserialize)]
pub struct Needed {
    /// The positions of the offers that the daemon did not have.
    pub needed: Vec<usize>,
}

/// A line from the daemon to a holder.
#[derive(Serialize, Deserialize)]
pub struct Instruction {
    /// Repeated in the [`Report`], since instructions for different credentials overlap.
    pub number: u64,
    /// The position of the offer that it concerns.
    pub offer: usize,
    /// What to do.
    #[serde(flatten)]
    pub action: Action,
}

/// What a holder can be told to do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Show that it is not frozen.
    Ping,
    /// Get an account's token.
    Issue,
    /// End an account's token.
    Revoke {
        /// The token.
        token: String,
    },
    /// Make a request for a login, with the headers and the secret that `config.toml` names for it.
    Send {
        /// The login's id.
        login: String,
        /// Where to.
        url: String,
        /// What to send.
        request: OAuthRequest,
    },
    /// Run the `load` command of a login's store.
    Load {
        /// The login's id.
        login: String,
    },
    /// Run the `save` command of a login's store.
    Save {
        /// The login's id.
        login: String,
        /// The document, or `None` to clear the store.
        text: Option<String>,
    },
    /// Drop the offer's secrets. A holder with no offer left exits.
    Release,
    /// An action from a newer daemon.
    #[serde(other)]
    Unknown,
}

/// The requests that a login takes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OAuthRequest {
    /// `GET` a metadata document.
    Metadata,
    /// Send the MCP server a `ping`, and read only the head of the reply.
    Probe {
        /// The access token to try, if any.
        token: Option<String>,
    },
    /// `POST` a client's registration.
    Register {
        /// RFC 7591's client metadata.
        client: Value,
    },
    /// `POST` a form as a client, to a token, revocation or device endpoint.
    Form {
        /// The fields beside those that prove the client.
        fields: Vec<(String, String)>,
        /// Who is asking.
        client: OAuthClient,
    },
}

/// A client at an authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub struct OAuthClient {
    /// Its `client_id`.
    pub id: String,
    /// Its `token_endpoint_auth_method`, for whichever secret it has.
    pub method: String,
    /// The one that its registration gave. A secret from the environment is never here.
    pub registered_secret: Option<String>,
    /// The authorization server, which is the audience of a signed assertion.
    pub issuer: String,
}

/// What an [`Action`] gave. Each kind of action sets one field at most.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The token of an `issue`.
    #[serde(rename = "grant")]
    pub issued: Option<IssuedToken>,
    /// The reply to a `send`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<HttpReply>,
    /// What a `load` printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// As much of a reply as a login needs, with nothing that repeats the client's secret.
#[derive(Serialize, Deserialize)]
pub struct HttpReply {
    /// The HTTP status.
    pub status: u16,
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body, as JSON text.
    pub body: String,
}

/// A holder's answer to an [`Instruction`].
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// The instruction's number.
    pub number: u64,
    /// What it gave, if there was no failure.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The failure, if there was one.
    pub error: Option<Error>,
}
