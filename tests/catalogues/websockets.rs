//! What Kiwoom and Toss document for their websockets passes, and any other message closes them.

use super::catalogue::{Catalogue, KIWOOM, TOSS};
use super::scene::Scene;
use crate::run::websockets::program::try_open;

fn only_reads_pass(catalogue: &Catalogue, url: &str, reads: &[String], unknown: &[&str]) {
    let scene = Scene::at(catalogue, "");
    let (sockets, bearer) =
        (scene.origin.take_websockets(|_| None), format!("Bearer {}", scene.token));
    for &unknown in unknown {
        let (mut program, _) = try_open(&scene.server, url, &[("authorization", &bearer)]).unwrap();
        let (mut broker, _) = sockets.accept();
        for read in reads {
            program.send(read.as_str().into()).unwrap();
            assert_eq!(broker.read().unwrap().to_text().unwrap(), read);
        }
        program.send(unknown.into()).unwrap();
        assert!(broker.read().unwrap().is_close(), "{unknown}");
    }
}

#[test]
fn at_kiwoom() {
    let names = "PING REG REMOVE CNSRLST CNSRREQ CNSRCLR GCNSRLST GCNSRREQ GCNSRCLR".split(' ');
    let messages = names.map(|name| format!(r#"{{"trnm": "{name}", "seq": "1"}}"#));
    let reads: Vec<_> = messages.chain(["PING".into()]).collect();
    let unknown = [r#"{"trnm": "kt10000"}"#, r#"{"trnm": "kt10000", "trnm": "REG"}"#, "{}", "BUY"];
    for market in ["dostk", "us"] {
        let url = format!("wss://api.kiwoom.com:10000/api/{market}/websocket");
        only_reads_pass(&KIWOOM, &url, &reads, &unknown);
    }
}

#[test]
fn at_toss() {
    let channels =
        "trade:kr trade:us orderbook:kr orderbook:us personal:order personal:conditional-order";
    let declare = |channel| format!(r#"[{{"id": "1"}}, {{"type": "{channel}", "codes": ["3"]}}]"#);
    let reads: Vec<_> =
        channels.split(' ').map(declare).chain(["PING".into(), "[]".into()]).collect();
    let unknown = [
        r#"[{"type": "trade:kr"}, {"type": "order"}]"#,
        r#"[{"side": "BUY"}]"#,
        r#"{"type": "trade:kr"}"#,
    ];
    only_reads_pass(&TOSS, "wss://openapi-ws.tossinvest.com/ws/v1", &reads, &unknown);
}
