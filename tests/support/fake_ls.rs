//! The sandbox on a port of its own, with faults that a test turns on and off.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use bearerd::clock::{HOUR, Millis};
use bearerd::loopback::{self, Handler, Hangup, Listener};
use bearerd::sandbox::{Habits, Sandbox};
use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::DATE;
use hyper::{Request, Response};
use serde_json::json;
use tokio::sync::{oneshot, watch};
use tokio_rustls::TlsAcceptor;

use super::wait_until;
use super::websockets::{BrokerSockets, Websockets};

type Script = Box<dyn FnMut(&Request<Bytes>) -> Result<Response<Bytes>, Hangup> + Send>;

/// A running fake LS, with all of [`Sandbox`]'s methods. Its clock starts at noon in Korea, so that
/// no test depends on the time of day.
pub struct FakeLs {
    front: Front,
    origin: String,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What stands between a caller and the sandbox.
#[derive(Clone)]
struct Front {
    sandbox: Sandbox,
    arrivals: Arc<AtomicU64>,
    stalled: watch::Sender<bool>,
    script: Arc<Mutex<Option<Script>>>,
    websockets: Arc<Mutex<Option<Websockets>>>,
}

impl FakeLs {
    /// One whose tokens live until 07:00.
    pub fn start() -> Self {
        Self::listen(None)
    }

    /// One whose tokens live for `lifetime`.
    pub fn with_lifetime(lifetime: Millis) -> Self {
        let ls = Self::start();
        ls.set_habits(Habits { lifetime: Some(lifetime), ..Habits::default() });
        ls
    }

    /// One that speaks only TLS.
    pub fn over_tls(tls: TlsAcceptor) -> Self {
        Self::listen(Some(tls))
    }

    fn listen(tls: Option<TlsAcceptor>) -> Self {
        let front = Front {
            sandbox: Sandbox::new(Habits::default()),
            arrivals: Arc::default(),
            stalled: watch::Sender::new(false),
            script: Arc::default(),
            websockets: Arc::default(),
        };
        front.sandbox.set_time_of_day(12 * HOUR);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (bound, address) = std::sync::mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let handler = front.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let listener = Listener::bind(0).await.unwrap();
                bound.send(listener.address()).unwrap();
                tokio::spawn(serve(listener, tls, handler));
                let _ = stopped.await;
            });
        });
        let origin = format!("{scheme}://{}", address.recv().unwrap());
        Self { front, origin, server: Some((stop, thread)) }
    }

    /// The value for `LS_BASEURL`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The requests that have arrived, also those that a fault kept from the sandbox's counts.
    pub fn arrivals(&self) -> u64 {
        self.front.arrivals.load(Ordering::SeqCst)
    }

    /// Waits until `count` requests have arrived in all.
    #[track_caller]
    pub fn wait_for_arrivals(&self, count: u64) {
        wait_until(&format!("request {count} to reach the issuer"), || self.arrivals() >= count);
    }

    /// Holds every request, unanswered, until [`release`](Self::release).
    pub fn stall(&self) {
        self.front.stalled.send_replace(true);
    }

    /// Lets held requests go on.
    pub fn release(&self) {
        self.front.stalled.send_replace(false);
    }

    /// Lets `script` answer in the sandbox's place, until [`heal`](Self::heal).
    pub fn script(
        &self,
        mut script: impl FnMut(&Request<Bytes>) -> Response<Bytes> + Send + 'static,
    ) {
        self.set_script(Some(Box::new(move |request| Ok(script(request)))));
    }

    /// The same, with a script that may also close the connection.
    pub fn script_or_hang_up(
        &self,
        script: impl FnMut(&Request<Bytes>) -> Result<Response<Bytes>, Hangup> + Send + 'static,
    ) {
        self.set_script(Some(Box::new(script)));
    }

    /// Gives every request the same reply.
    pub fn reply_with(&self, status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) {
        let reply = response(status, headers, body);
        self.script(move |_| reply.clone());
    }

    /// Fails every request with an error that repeats it, in each field that a client may show.
    pub fn echo(&self, status: u16) {
        self.script(move |request| {
            let text = format!("{} {}", request.uri(), String::from_utf8_lossy(request.body()));
            let fields = ["error_code", "error_description", "rsp_cd", "rsp_msg", "message"];
            let body: serde_json::Value =
                fields.into_iter().map(|name| (name, json!(text))).collect();
            response(status, &[("content-type", "application/json")], body.to_string())
        });
    }

    /// Closes the connection after each request, with no reply.
    pub fn hang_up(&self) {
        self.set_script(Some(Box::new(|_| Err("scripted".into()))));
    }

    /// Gives the test the server's end of each websocket from now on, unless `refusal` has a reply
    /// to its handshake.
    pub fn take_websockets(
        &self,
        refusal: impl Fn(&Request<()>) -> Option<Response<Bytes>> + Send + 'static,
    ) -> BrokerSockets {
        let (websockets, sockets) = Websockets::new(refusal);
        *self.front.websockets.lock().unwrap() = Some(websockets);
        sockets
    }

    /// Lets the sandbox answer again.
    pub fn heal(&self) {
        self.set_script(None);
    }

    fn set_script(&self, script: Option<Script>) {
        *self.front.script.lock().unwrap() = script;
    }
}

impl Deref for FakeLs {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.front.sandbox
    }
}

impl Drop for FakeLs {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// A reply for a script.
pub fn response(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Response<Bytes> {
    let head = Response::builder().status(status);
    let head = headers.iter().fold(head, |head, &(name, value)| head.header(name, value));
    head.body(body.into()).unwrap()
}

async fn serve(listener: Listener, tls: Option<TlsAcceptor>, front: Front) {
    let Some(tls) = tls else { return listener.serve(front).await };
    loop {
        let (handshake, front) = (tls.accept(listener.accept().await), front.clone());
        tokio::spawn(async move {
            if let Ok(stream) = handshake.await {
                loopback::serve_connection(stream, front).await;
            }
        });
    }
}

impl Handler for Front {
    type Body = Full<Bytes>;

    async fn handle(self, mut request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Hangup> {
        let taken = self.websockets.lock().unwrap().as_ref().and_then(|it| it.take(&mut request));
        if let Some(reply) = taken.or_else(|| self.sandbox.open_websocket(&mut request)) {
            return Ok(reply.map(Full::new));
        }
        let request = loopback::read_body(request, usize::MAX).await?;
        self.arrivals.fetch_add(1, Ordering::SeqCst);
        self.stalled.subscribe().wait_for(|stalled| !stalled).await?;
        let mut reply = match self.script.lock().unwrap().as_mut() {
            Some(script) => script(&request)?,
            None => self.sandbox.answer(&request),
        };
        // A scripted reply tells the sandbox's time too. Else hyper would add the real one.
        let date = || self.sandbox.answer(&Request::default()).headers()[DATE].clone();
        reply.headers_mut().entry(DATE).or_insert_with(date);
        Ok(reply.map(Full::new))
    }
}
