//! The fake brokers at their real origins. Each comes with a home that has the account's keys and
//! no base-URL variable.

use bytes::Bytes;
use serde_json::{Value, json};

use super::PRICE;
use super::internet::Internet;
use crate::support::{Broker, FakeBroker, FakeLs, Home};

/// The fields of KIS's quote and of its facts on a stock that python-kis insists on, by value.
const KIS_FIELDS: [(&str, &str); 6] = [
    ("005930", "stck_shrn_iscd shtn_pdno std_pdno"),
    ("300", "prdt_type_cd"),
    ("00", "mrkt_warn_cls_code"),
    ("N", "temp_stop_yn short_over_yn"),
    ("20260102", "w52_hgpr_date w52_lwpr_date"),
    (
        "2",
        "prdt_abrv_name prdt_name120 prdt_eng_abrv_name prdt_eng_name120 acml_vol acml_tr_pbmn \
         hts_avls prdy_vrss_sign prdy_vrss_vol_rate prdy_vrss stck_oprc stck_hgpr stck_lwpr \
         stck_mxpr stck_llam stck_sdpr aspr_unit eps bps per pbr w52_hgpr w52_lwpr",
    ),
];

/// A fake that is not LS, and the server that it speaks through.
pub struct Published {
    pub fake: FakeBroker,
    pub home: Home,
    server: FakeLs,
}

impl Internet {
    pub fn ls(&self) -> (FakeLs, Home) {
        let ls = FakeLs::start();
        // The API, and the websockets of the real market and the paper one.
        for port in [8080, 9443, 29443] {
            self.publish(&format!("https://openapi.ls-sec.co.kr:{port}"), &ls);
        }
        let mut home = Home::with_keys(&ls);
        home.unset("LS_BASEURL");
        (ls, home)
    }

    pub fn broker(&self, broker: Broker, origin: &str) -> Published {
        let server = FakeLs::start();
        self.publish(origin, &server);
        let fake = FakeBroker::on(&server, broker);
        let mut home = fake.home();
        home.unset(&fake.broker.variable("BASE_URL"));
        Published { fake, home, server }
    }

    /// `market` is `real` or `virtual`.
    pub fn kis(&self, market: &str) -> Published {
        let mut kis = self.broker(
            Broker::KIS,
            match market {
                "real" => "https://openapi.koreainvestment.com:9443",
                _ => "https://openapivts.koreainvestment.com:29443",
            },
        );
        kis.fake.ledger().is_virtual = market == "virtual";
        kis.home.set("KIS_MARKET", market);
        let answer = kis.fake.answerer();
        kis.server.script(move |request| answer(request).map(with_kis_fields));
        kis
    }

    /// Its replies fit Toss's OpenAPI document, which tossinvest-mcp checks them against.
    pub fn toss(&self) -> Published {
        let toss = self.broker(Broker::TOSS, "https://openapi.tossinvest.com");
        let answer = toss.fake.answerer();
        toss.server.script(move |request| {
            let reply = answer(request);
            let result = match request.uri().path() {
                _ if !reply.status().is_success() => return reply,
                "/api/v1/prices" => {
                    json!([{ "symbol": "005930", "lastPrice": PRICE, "currency": "KRW" }])
                }
                "/api/v1/orders" => json!({ "orderId": "order-of-the-fake" }),
                _ => return reply,
            };
            reply.map(|_| json!({ "result": result }).to_string().into())
        });
        toss
    }
}

fn with_kis_fields(reply: Bytes) -> Bytes {
    let mut reply: Value = serde_json::from_slice(&reply).unwrap();
    if let Some(output) = reply.get_mut("output") {
        for (value, names) in KIS_FIELDS {
            names.split(' ').for_each(|name| output[name] = value.into());
        }
    }
    reply.to_string().into()
}
