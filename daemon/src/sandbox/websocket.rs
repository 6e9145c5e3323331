//! The sandbox's websocket: the handshake, and the task that serves one socket.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::time::MissedTickBehavior;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::paths::WEBSOCKET_PATH;
use super::subscriptions::Feeds;
use crate::clock;
use crate::loopback::Hangup;

const TRADE_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_MESSAGE: usize = 64 * 1024;

/// `None` unless `request` is a handshake at the websocket's path. `answer` gets each message.
pub(super) fn accept<B>(
    request: &mut Request<B>,
    answer: impl Fn(&[u8], &mut Feeds) -> Value + Send + 'static,
) -> Option<Response<Bytes>> {
    if request.uri().path() != WEBSOCKET_PATH {
        return None;
    }
    let response = create_response_with_body(request, Bytes::new).ok()?;
    tokio::spawn(serve(hyper::upgrade::on(request), answer));
    Some(response)
}

async fn serve(
    upgrade: OnUpgrade,
    answer: impl Fn(&[u8], &mut Feeds) -> Value,
) -> Result<(), Hangup> {
    let most = Some(LONGEST_MESSAGE);
    let limits = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
    let stream = TokioIo::new(upgrade.await?);
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, Some(limits)).await;
    let (mut feeds, mut interval) = (Feeds::default(), tokio::time::interval(TRADE_INTERVAL));
    interval.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        let replies = tokio::select! {
            message = socket.next() => match message.transpose()? {
                Some(Message::Text(text)) => vec![answer(text.as_bytes(), &mut feeds)],
                Some(Message::Binary(bytes)) => vec![answer(&bytes, &mut feeds)],
                Some(_) => continue,
                None => return Ok(()),
            },
            _ = interval.tick() => feeds.trades(clock::now().wall),
        };
        for reply in replies {
            socket.send(Message::text(reply.to_string())).await?;
        }
    }
}
