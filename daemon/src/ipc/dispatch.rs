//! What each request means.

use std::rc::Rc;

use bearerd_proto::{
    Done, Error, ErrorCode, Forgotten, Identified, Needed, Recognition, Recorded, Request, Result,
    Revoked, RunReport, Stopping, Verdict, encode_error, encode_reply,
};
use serde::Serialize;
use tracing::{debug, info};

use super::callers::Caller;
use super::daemon::Daemon;
use crate::clock::{self, SECOND};
use crate::credential::Login;
use crate::errors::stopping;
use crate::issuer::{self, Rejection};

/// One encoded reply.
pub type Line = Vec<u8>;

impl Daemon {
    /// The reply to a plain fetch of a token that is at hand.
    pub fn answer_at_once(&self, caller: &Caller, request: &Request) -> Option<Line> {
        let Request::Token { account, refused: None } = request else { return None };
        let credential = self.registry.find(account.as_deref()).ok()?;
        caller.note_use(&credential.id);
        Some(self.token_lines.of(&credential.cached()?))
    }

    pub async fn answer(self: &Rc<Self>, caller: Rc<Caller>, request: Request) -> Line {
        let pid = caller.pid;
        let (daemon, changes_something) = (self.clone(), changes_something(&request));
        let work = async move { daemon.dispatch(&caller, request).await };
        let line = match changes_something {
            // As a task of its own, so that evicting its caller cannot leave it half done.
            true => tokio::task::spawn_local(work).await.unwrap_or_else(|_| Err(stopping())),
            false => work.await,
        };
        line.unwrap_or_else(|error| {
            debug!(caller = pid, code = ?error.code, "a request failed");
            encode_error(&error)
        })
    }

    async fn dispatch(&self, caller: &Caller, request: Request) -> Result<Line> {
        let (registry, slots, pid) = (&self.registry, &self.slots, caller.pid);
        let find = |account: &str| registry.find(Some(account));
        let login = |account: &str| Login::of(find(account)?);
        match request {
            Request::Token { account, refused: None } => {
                let credential = registry.find(account.as_deref())?;
                let token = credential.token(None).await;
                Ok(self
                    .token_lines
                    .of(&token.map_err(|error| registry.explain(&credential, error))?))
            }
            Request::Token { account, refused: Some(token) } => {
                let credential = registry.find_after_refusal(account.as_deref(), &token)?;
                caller.note_use(&credential.id);
                info!(
                    account = credential.id.shown(),
                    caller = pid,
                    "a token was reported as refused"
                );
                Ok(self.token_lines.of(&credential.token(Some(&token)).await?))
            }
            Request::Pace(request) => {
                let (token, time_limit) = self.turn(caller, request).await?;
                Ok(self.token_lines.of_turn(&token, time_limit))
            }
            Request::Record(RunReport { program, accounts, now_ms, mut batch }) => {
                let now = clock::now().wall;
                batch.calls.iter_mut().for_each(|call| call.move_to_own_clock(now_ms, now));
                caller.note_run(program, accounts);
                reply(&Recorded { saved: self.call_log.save(batch).await })
            }
            Request::Feedback(feedback) => {
                done(self.budgets.feedback(&*find(&feedback.account)?, &feedback))
            }
            Request::Recognize { account, token } => {
                let credential = find(&account)?;
                let recent = credential.recent_tokens.borrow();
                let now = clock::now().wall / SECOND;
                let until = recent.until(&token, now);
                let expires_in = until.map(|end| end - now);
                reply(&Recognition {
                    until,
                    expires_in,
                    epoch: until.map(|_| credential.epoch.name()),
                })
            }
            Request::Identify { evidence } => {
                reply(&Identified { accounts: registry.identify(evidence) })
            }
            Request::Judge { account, status, body } => {
                let api = issuer::api_of(registry.resolve(Some(&account))?.issuer());
                let rejection = api.rejection(status, body.as_bytes());
                reply(&Verdict {
                    refused: rejection == Some(Rejection::DeadToken),
                    too_fast: rejection == Some(Rejection::TooFast),
                })
            }
            Request::Recheck { account } => {
                let credential = find(&account)?;
                caller.note_use(&credential.id);
                let token = login(&account)?.rechecked_token().await;
                Ok(self
                    .token_lines
                    .of(&token.map_err(|error| registry.explain(&credential, error))?))
            }
            Request::Login(request) => {
                reply(&login(&request.account)?.request_consent(request).await?)
            }
            Request::AwaitLogin { account } => done(login(&account)?.await_consent().await),
            Request::Redirect { account, url } => done(login(&account)?.redirect(&url).await),
            Request::Paste { account, token } => {
                login(&account)?.paste(&token).await?;
                info!(account = find(&account)?.id.shown(), caller = pid, "a token was pasted");
                reply(&Done {})
            }
            Request::Logins => reply(&registry.logins()),
            Request::Logout { account } => {
                let outcome = login(&account)?.log_out().await?;
                info!(
                    account = find(&account)?.id.shown(),
                    caller = pid,
                    revoked = outcome.revoked,
                    "logged out"
                );
                reply(&outcome)
            }
            Request::Revoke { account } => {
                let (id, revoked) = registry.revoke(&account).await?;
                info!(account = id, caller = pid, revoked, "asked to revoke");
                reply(&Revoked { id, revoked })
            }
            Request::Forget { account } => {
                let id = registry.forget(&account).await?;
                self.drop_unused_keys();
                info!(account = id, caller = pid, "forgotten");
                reply(&Forgotten { id })
            }
            Request::StoreLoad { name } => reply(&slots.load(name).await?),
            Request::StoreSave { name, text } => done(slots.save(name, text).await),
            Request::StoreClear { name } => done(slots.clear(name).await),
            Request::Status => reply(&self.status().await),
            Request::Stop { keep_keys } => {
                self.lifecycle.stop(self, keep_keys)?;
                info!(caller = pid, keep_keys, "asked to stop");
                reply(&Stopping { unsaved: registry.unsaved_login() })
            }
            Request::Offer(offers) => reply(&Needed { needed: self.needed(&offers)? }),
            // These two take their connection over, and so never get here.
            Request::Hold { .. } | Request::Watch { .. } | Request::Unknown => {
                Err(Error::new(ErrorCode::BadRequest, "unknown `op`"))
            }
        }
    }
}

/// Whether it makes a change in several steps.
fn changes_something(request: &Request) -> bool {
    matches!(
        request,
        Request::Paste { .. }
            | Request::Logout { .. }
            | Request::Revoke { .. }
            | Request::Forget { .. }
    )
}

fn reply(body: &impl Serialize) -> Result<Line> {
    Ok(encode_reply(body))
}

fn done(outcome: Result<()>) -> Result<Line> {
    outcome.and_then(|()| reply(&Done {}))
}
