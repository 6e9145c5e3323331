//! `pace`: a call's turn, and its record in the call log.

use std::rc::Rc;

use bearerd_proto::{CallOutcome, CallRecord, PaceRequest, ProgramStatus, Result, Token};

use super::callers::Caller;
use super::daemon::Daemon;
use crate::clock::{self, Millis};
use crate::credential::{Credential, CredentialId};

impl Daemon {
    pub(super) async fn turn(
        &self,
        caller: &Caller,
        mut request: PaceRequest,
    ) -> Result<(Rc<Token>, Millis)> {
        let credential = self.registry.find(Some(&request.account))?;
        if request.reported {
            if let Some(record) = &mut request.record {
                record.move_to_own_clock(request.now_ms, clock::now().wall);
            }
            let turn = self.budgets.turn(&credential, &request).await?;
            request.record.into_iter().for_each(|record| self.call_log.keep(*record));
            return Ok(turn);
        }
        caller.note_use(&credential.id);
        let turn = self.budgets.turn(&credential, &request).await;
        let mut record = self.record_of(caller, &credential, &request);
        match &turn {
            Ok((token, _)) if record.call.contains(&token.access_token) => {
                record.call = "****".into()
            }
            Ok(_) => {}
            // The call was sent once already, and has its record.
            Err(_) if request.after_too_fast => return turn,
            Err(_) => record.outcome = CallOutcome::Unsent,
        }
        self.call_log.add(record);
        turn
    }

    /// We see neither the send nor the reply, so a call that gets its turn stays `unknown`.
    fn record_of(
        &self,
        caller: &Caller,
        credential: &Credential,
        request: &PaceRequest,
    ) -> CallRecord {
        let (call, kind) = self.budgets.name_and_kind(credential, request);
        let ProgramStatus { name: program, pid, .. } = caller.program().clone();
        let account = match &credential.id {
            CredentialId::Account(_) => credential.identity.name.clone(),
            login => login.shown(),
        };
        CallRecord {
            source: 0,
            number: 0,
            time_ms: clock::now().wall,
            program,
            pid,
            account,
            account_id: credential.id.shown(),
            call,
            kind,
            outcome: CallOutcome::Unknown,
            duration_ms: None,
            count: 1,
        }
    }
}
