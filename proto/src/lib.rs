//! What bearerd and its clients agree on: messages, errors, framing, ids and paths.
//!
//! This crate does no I/O and has no type for a secret, so no message can carry one.

mod account;
mod call_backlog;
mod call_kind;
mod call_record;
mod error;
mod framing;
mod hold;
mod issuance;
mod login;
mod other_clock;
mod pace;
mod paths;
mod reply;
mod request;
mod slot;
mod status;
mod text;

pub use account::{account_id, is_account_id, is_server_url, key_hash};
pub use call_backlog::CallBacklog;
pub use call_kind::CallKind;
pub use call_record::{CallBatch, CallOutcome, CallRecord, Recorded, RunReport, Share};
pub use error::{Delivery, Error, ErrorCode, Result};
pub use framing::{Lines, MAX_LINE_BYTES};
pub use hold::{
    Action, EnvironmentOffer, HttpReply, Instruction, Needed, OAuthClient, OAuthRequest, Offer,
    Offers, Outcome, Report,
};
pub use issuance::{Evidence, Expiry, Identified, Identity, IssuedToken, Rules};
pub use login::{LoggedOut, LoginRequest, LoginStep, Logins};
pub use pace::{CallFeedback, HttpCall, PaceRequest, Turn};
pub use paths::{HOME_VARIABLE, Paths, SOCKET_VARIABLE};
pub use reply::{
    Done, Forgotten, LONGEST_REFUSAL, Recognition, Revoked, Stopping, Token, Verdict, decode_reply,
    encode_error, encode_reply,
};
pub use request::{PROTOCOL_VERSION, Request};
pub use slot::{MAX_SLOT_BYTES, Stored, check_slot};
pub use status::{AccountState, AccountStatus, Calls, Mode, ProgramStatus, Status};
pub use text::{mask, printable, tidy};
