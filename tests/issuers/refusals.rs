//! What each broker's way of saying no comes to.

use bearerd_proto::ErrorCode::{self, BadCredentials, BadSetup, IssuerUnavailable, RateLimited};
use serde_json::{Value, json};

use super::scene;
use crate::support::{Broker, assert_says};

#[test]
fn a_wrong_secret_names_its_variable_and_is_tried_once() {
    for broker in Broker::ALL {
        let (_server, fake, mut home) = scene(broker);
        let Broker { variables: [_, secret], bad_secret, .. } = fake.broker;
        home.set(secret, "not-the-secret");
        for _ in 0..2 {
            assert_says(&home.run(&["token"]).failure(78), &[bad_secret, secret]);
        }
        assert_eq!(fake.ledger().attempts, 1);
    }
}

#[test]
fn a_refused_issuance_is_told_by_its_body() {
    let kiwoom = |code: Value, text: &str| json!({ "return_code": code, "return_msg": text });
    let cases: [(Broker, u16, Value, ErrorCode, &str); 21] = [
        (Broker::KIS, 403, json!({ "error_code": "EGW00133" }), RateLimited, "EGW00133"),
        (Broker::KIS, 403, json!({ "error_code": "EGW00002" }), IssuerUnavailable, "EGW00002"),
        (Broker::DBSEC, 403, json!({ "error_code": "IGW00001" }), IssuerUnavailable, "IGW00001"),
        (Broker::KIWOOM, 200, kiwoom(8002.into(), ""), BadCredentials, "KIWOOM_APP_SECRET"),
        (Broker::KIWOOM, 200, kiwoom(3.into(), "[8011:…]"), BadCredentials, "KIWOOM_APP_SECRET"),
        (Broker::KIWOOM, 200, kiwoom(2.into(), "[8030:…]"), BadCredentials, "KIWOOM_MARKET"),
        (Broker::KIWOOM, 200, kiwoom("8010".into(), ""), BadSetup, "IP address"),
        (Broker::KIWOOM, 429, kiwoom(5.into(), "[1700:…]"), RateLimited, "1700"),
        (Broker::KIWOOM, 200, kiwoom(0.into(), "no token"), IssuerUnavailable, "HTTP 200"),
        (Broker::KIWOOM, 200, kiwoom(3.into(), "[8050:…]"), BadSetup, "device"),
        (Broker::KIWOOM, 200, kiwoom(3.into(), "[8103:…]"), BadSetup, "device"),
        (Broker::KIWOOM, 200, kiwoom(3.into(), "[8009:…]"), IssuerUnavailable, "8009"),
        (Broker::DBSEC, 403, json!({ "rsp_cd": "IGW00133" }), IssuerUnavailable, "IGW00133"),
        (Broker::DBSEC, 403, json!({ "rsp_cd": "IGW00303" }), BadSetup, "IP addresses"),
        (Broker::KIS, 403, json!({ "error_code": "EGW00104" }), BadCredentials, "KIS_APP_SECRET"),
        (Broker::NH, 403, json!({ "error_code": "IGW40031" }), BadCredentials, "NHPLUG_APP_KEY"),
        (Broker::NH, 403, json!({ "error_code": "IGW40301" }), BadSetup, "permissions"),
        (Broker::NH, 400, json!({ "rsp_cd": "IGW40054" }), IssuerUnavailable, "IGW40054"),
        (Broker::NH, 429, json!({ "error_code": "IGW42901" }), RateLimited, "IGW42901"),
        (Broker::TOSS, 403, json!({}), BadSetup, "allow-list"),
        (Broker::TOSS, 503, json!({ "error": "invalid_client" }), IssuerUnavailable, "HTTP 503"),
    ];
    for (broker, status, body, code, words) in cases {
        let (server, fake, home) = scene(broker);
        server.reply_with(status, &[], body.to_string());
        let error = home.client().token(fake.broker.name).unwrap_err();
        assert_eq!(error.code, code, "{body}");
        assert_says(&error.message, &[words]);
    }
}

#[test]
fn the_wait_that_a_caller_is_given_is_long_enough() {
    for (broker, headers, wait) in
        [(Broker::TOSS, &[("retry-after", "90")][..], 90), (Broker::KIS, &[], 60)]
    {
        let (server, fake, home) = scene(broker);
        server.reply_with(429, headers, "");
        let error = home.client().token(fake.broker.name).unwrap_err();
        assert_eq!((error.code, error.retry_after), (RateLimited, Some(wait)));
    }
}

#[test]
fn only_a_dead_token_is_judged_a_refusal() {
    // A failed order can name any price.
    let others = [
        (500, json!({ "rsp_cd": "IGW00201", "msg_cd": "EGW00201" })),
        (200, json!({ "return_code": 20, "return_msg": "주문가격 8005원은 호가단위가 아닙니다" })),
        (
            401,
            json!({ "error": { "code": "edge-blocked" }, "return_code": 8050, "rsp_cd": "IGW40031" }),
        ),
    ];
    for broker in Broker::ALL {
        let (_server, fake, home) = scene(broker);
        let client = home.client();
        let token = client.token(fake.broker.name).unwrap();
        let judge = |(status, body): (u16, Value)| {
            client.is_refusal(&token, status, body.to_string().as_bytes()).unwrap()
        };
        assert!(!judge(fake.quote(&token.access_token)));
        assert!(judge(fake.quote("dead")));
        assert!(!others.clone().into_iter().any(judge));
    }
}
