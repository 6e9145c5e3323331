//! Any handshake, frames or message of a websocket. But for the token, what goes in comes out.

use bytes::Bytes;
use hyper::header;
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, OpCode};
use url::form_urlencoded;

use super::frames::{self, Failure, Message, Peer};
use super::handshake::Handshake;
use super::relay::with_token;
use crate::fuzz::http_request;
use crate::gateway::headers;
use crate::issuer;

/// It has what a query and JSON must escape.
const TOKEN: &str = r#"a+b/c=&"d"#;

/// The broker gets our token in each place where the program had one, and all else as it was.
pub fn handshake(input: &[u8]) {
    let Some((mut head, _)) = http_request(input) else { return };
    headers::reduce_to_path(&mut head, "");
    let origin = "https://broker.test:9443".parse().expect("it is a URL");
    let handshake = Handshake { head: head.clone(), account: None };
    let Some(sent) = handshake.request(&origin, "key", TOKEN) else { return };
    let pairs = |uri: &hyper::Uri| -> Vec<_> {
        form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
    };
    let mut wanted = pairs(&head.uri);
    wanted.iter_mut().filter(|(name, _)| name == "token").for_each(|it| it.1 = TOKEN.into());
    assert_eq!((sent.uri().path(), pairs(sent.uri())), (head.uri.path(), wanted));
    assert_eq!(sent.uri().authority(), None);
    assert!(sent.headers().get_all(header::HOST).iter().eq(["broker.test:9443"].iter()));
    let had_token = headers::authorization(&head.headers, "Bearer").is_some();
    assert_eq!(headers::authorization(sent.headers(), "Bearer"), had_token.then_some(TOKEN));
    let ours = ["host", "connection", "upgrade", "sec-websocket-key", "authorization"];
    for name in head.headers.keys().filter(|name| !ours.contains(&name.as_str())) {
        assert!(sent.headers().get_all(name) == head.headers.get_all(name));
    }
}

/// The first byte is the size of the pieces in which the rest arrives. That changes no message,
/// and neither does writing it out.
pub fn frames(input: &[u8]) {
    let Some((&size, bytes)) = input.split_first() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.expect("it has a clock").block_on(async {
        for (peer, other) in [(Peer::Program, Peer::Broker), (Peer::Broker, Peer::Program)] {
            let whole = read(peer, bytes, bytes.len()).await;
            assert_eq!(read(peer, bytes, size.into()).await, whole);

            let (near, mut far) = tokio::io::duplex(8 * input.len());
            let (_, mut writer) = frames::split(other, near, Bytes::new());
            for (opcode, payload) in whole.0.clone() {
                writer.queue(&Message { opcode, payload });
            }
            let mut written = Vec::new();
            writer.shut_down().await.expect("there is room");
            far.read_to_end(&mut written).await.expect("it is in memory");
            assert_eq!(read(peer, &written, written.len()).await, (whole.0, None));
        }
    });
}

/// The messages in `bytes`, and the code that they end with unless they just stop.
async fn read(peer: Peer, bytes: &[u8], size: usize) -> (Vec<(OpCode, Bytes)>, Option<CloseCode>) {
    let (near, mut far) = tokio::io::duplex(size.max(1));
    let read = async move {
        let ((mut reader, _writer), mut found) = (frames::split(peer, near, Bytes::new()), vec![]);
        loop {
            match reader.next().await {
                Ok(Message { opcode, payload }) => found.push((opcode, payload)),
                Err(Failure::Lost) => return (found, None),
                Err(Failure::Refused(code, _)) => return (found, Some(code)),
            }
        }
    };
    tokio::join!(read, async move { far.write_all(bytes).await }).0
}

/// Any message to or from each broker. Only the token's bytes change, and a read names no call.
pub fn subscription(input: &[u8]) {
    let json: Value = serde_json::from_slice(input).unwrap_or_default();
    for api in issuer::fuzz::brokers() {
        let is_read = api.is_read_message(input);
        let Some(dialect) = api.websocket_dialect() else { continue };
        if is_read && dialect.token_path() == ["header", "token"] {
            assert!(codes(input).iter().all(|code| code.trim().len() <= 3));
        }
        let _ = (dialect.read_request(&json), dialect.read_answer(&json));
        let Some(sent) = with_token(dialect, input, TOKEN) else { continue };
        let (_, own) = dialect.find_token(input).expect("it was replaced");
        let (token, ours) = dialect.find_token(&sent).expect("we wrote it");
        assert_eq!(token.trim_start_matches("Bearer "), TOKEN);
        assert_eq!(input[..own.start], sent[..ours.start]);
        assert_eq!(input[own.end..], sent[ours.end..]);
        assert_eq!(api.is_read_message(&sent), is_read);
    }
}

/// Each text in a `tr_cd` of the header or the body, by a parser that keeps repeated fields.
fn codes(message: &[u8]) -> Vec<String> {
    let fields = |object: CstObject, names: &'static [&str]| {
        let all = object.properties().into_iter();
        all.filter(|it| it.decoded_name().is_some_and(|name| names.contains(&&*name)))
    };
    let root = CstRootNode::parse(&String::from_utf8_lossy(message), &Default::default());
    let root = root.iter().filter_map(CstRootNode::object_value);
    let parts =
        root.flat_map(|it| fields(it, &["header", "body"]).filter_map(|it| it.object_value()));
    let values = parts.flat_map(|it| fields(it, &["tr_cd"])).filter_map(|it| it.to_serde_value());
    let listed = values.flat_map(|it| it.as_array().cloned().unwrap_or(vec![it]));
    listed.filter_map(|it| it.as_str().map(Into::into)).collect()
}
