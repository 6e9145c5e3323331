//! One client: its lines in, its replies out, in order.
//!
//! The next request is read only once the last reply is written, so a client that never reads holds
//! up itself alone, and costs one buffer.

use std::io;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Lines, Request, encode_error};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tracing::debug;

use super::callers::Caller;
use super::clients::{Activity, ClientEntry};
use super::daemon::Daemon;
use crate::credential::Watcher;
use crate::os::{self, Stream};

struct Connection {
    stream: Stream,
    caller: Rc<Caller>,
    entry: ClientEntry,
    mid_reply: bool,
}

pub fn serve(
    stream: Stream,
    caller: Rc<Caller>,
    entry: ClientEntry,
    daemon: Rc<Daemon>,
) -> impl Future<Output = ()> {
    // Made here, so that a client evicted before its task has first run is told why too.
    let mut connection = Connection { stream, caller, entry, mid_reply: false };
    async move {
        if let Err(error) = connection.answer_requests(&daemon).await {
            debug!("a client left: {error}");
        }
    }
}

impl Connection {
    /// The outcome of `work`, unless the caller leaves first.
    async fn while_connected<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.entry.note(Activity::Asking);
        let mut anything = [0];
        tokio::select! {
            biased;
            _ = self.stream.read(&mut anything) => None,
            outcome = work => Some(outcome),
        }
    }

    /// Sends each new token. A failure that time will not cure is the last line.
    async fn watch(&mut self, daemon: &Daemon, account: Option<String>) -> io::Result<()> {
        let mut watch = match daemon.registry.find(account.as_deref()) {
            Ok(credential) => {
                self.caller.note_use(&credential.id);
                Watcher::new(credential)
            }
            Err(error) => return self.send(&encode_error(&error)).await,
        };
        while let Some(next) = self.while_connected(watch.next()).await {
            match next {
                Ok(token) => self.send(&daemon.token_lines.of(&token)).await?,
                Err(error) if error.keeps_watch_open() => self.send(&encode_error(&error)).await?,
                Err(error) => return self.send(&encode_error(&error)).await,
            }
        }
        Ok(())
    }

    async fn send(&mut self, line: &[u8]) -> io::Result<()> {
        self.entry.note(Activity::Quiet);
        self.mid_reply = true;
        self.stream.write_all(line).await?;
        self.mid_reply = false;
        Ok(())
    }

    async fn answer_requests(&mut self, daemon: &Rc<Daemon>) -> io::Result<()> {
        let mut lines = Lines::default();
        loop {
            while let Some(line) = lines.next_line() {
                let reply = match line.and_then(Request::decode) {
                    Ok(Request::Hold { offers, pid }) => match daemon.admit_holder(&offers, pid) {
                        Ok(session) => {
                            self.entry.note(Activity::Holding);
                            return Box::pin(session.run(&mut self.stream, &mut lines)).await;
                        }
                        Err(error) => encode_error(&error),
                    },
                    Ok(Request::Watch { account }) => {
                        return Box::pin(self.watch(daemon, account)).await;
                    }
                    Ok(request) if request.is_long_wait() => {
                        let answer = Box::pin(daemon.answer(self.caller.clone(), request));
                        match self.while_connected(answer).await {
                            Some(reply) => reply,
                            None => return Ok(()),
                        }
                    }
                    Ok(request) => match daemon.answer_at_once(&self.caller, &request) {
                        Some(reply) => reply,
                        None => {
                            self.entry.note(Activity::Asking);
                            tokio::task::coop::consume_budget().await;
                            // Boxed, so that a connection is as small as its usual request.
                            Box::pin(daemon.answer(self.caller.clone(), request)).await
                        }
                    },
                    Err(error) => encode_error(&error),
                };
                self.send(&reply).await?;
            }
            // The buffer grows or shrinks here.
            lines.space();
            self.entry.note_buffer(lines.bytes_held());
            match self.stream.read(lines.space()).await? {
                0 if lines.finish() => {}
                0 => return Ok(()),
                count => lines.filled(count),
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.entry.is_evicted() && !self.mid_reply {
            let error = Error::new(ErrorCode::Busy, "the daemon has too many clients")
                .remedy("connect again");
            os::write_without_waiting(&self.stream, &encode_error(&error));
        }
    }
}
