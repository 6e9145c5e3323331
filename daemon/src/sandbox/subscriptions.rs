//! What a message on the websocket does, and the trades that a feed then sends.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::replies::Refusal;
use super::state::{State, Subscription};
use super::token::time_of_day_kst;
use crate::clock::{HOUR, MINUTE, Millis, SECOND};

/// Trades on the KOSPI and on the KOSDAQ.
const TRADE_FEEDS: [&str; 2] = ["S3_", "K3_"];
const MOST_FEEDS: usize = 1000;
const MOST_RECORDS: usize = 1000;

/// The feeds of one websocket.
#[derive(Default)]
pub(super) struct Feeds {
    /// Each one's `tr_cd` and `tr_key`.
    open: BTreeSet<(String, String)>,
    /// How far the sandbox's clock is ahead of this machine's.
    clock_offset: Millis,
    volume: i64,
}

impl State {
    /// Applies `message` to `feeds`, and gives its acknowledgement.
    pub(super) fn acknowledge(&mut self, message: &[u8], feeds: &mut Feeds) -> Value {
        let message: Value = serde_json::from_slice(message).unwrap_or_default();
        let field = |part, name| message[part][name].as_str().unwrap_or_default().to_owned();
        let mut asked = Subscription {
            tr_type: field("header", "tr_type"),
            token: field("header", "token"),
            tr_cd: field("body", "tr_cd"),
            tr_key: field("body", "tr_key"),
            is_accepted: false,
        };
        let outcome = self.apply(&asked, feeds);
        asked.is_accepted = outcome.is_ok();
        let (code, text) = match outcome.map_err(|refusal| refusal.parts()) {
            Ok(()) => ("00000", "정상처리되었습니다"),
            Err((_, code, text)) => (code, text),
        };
        let header = json!({
            "tr_cd": asked.tr_cd, "tr_key": asked.tr_key, "tr_type": asked.tr_type,
            "rsp_cd": code, "rsp_msg": text,
        });
        if self.subscriptions.len() == MOST_RECORDS {
            self.subscriptions.pop_front();
        }
        self.subscriptions.push_back(asked);
        json!({"header": header, "body": null})
    }

    fn apply(&mut self, asked: &Subscription, feeds: &mut Feeds) -> Result<(), Refusal> {
        let starts = match asked.tr_type.as_str() {
            "1" | "3" if !asked.tr_cd.is_empty() => true,
            "2" | "4" if !asked.tr_cd.is_empty() => false,
            _ => {
                return Err(Refusal::Malformed(
                    r#"send {"header":{"token":"…","tr_type":"3"},"body":{"tr_cd":"S3_","tr_key":"005930"}}"#,
                ));
            }
        };
        let checked = self.check_token(&asked.token, self.now());
        checked.inspect_err(|_| self.counts.refused_subscriptions += 1)?;
        let feed = (asked.tr_cd.clone(), asked.tr_key.clone());
        if !starts {
            feeds.open.remove(&feed);
        } else if feeds.open.len() < MOST_FEEDS {
            feeds.open.insert(feed);
            feeds.clock_offset = self.clock_offset;
            self.counts.subscriptions += 1;
        } else {
            return Err(Refusal::Malformed("end a feed first: a websocket may have 1000"));
        }
        Ok(())
    }
}

impl Feeds {
    /// One more trade for each feed of trades, at this machine's time `wall`.
    pub fn trades(&mut self, wall: Millis) -> Vec<Value> {
        self.volume += 1;
        let time = time_of_day_kst(wall + self.clock_offset);
        let (hour, minute, second) = (time / HOUR, time % HOUR / MINUTE, time % MINUTE / SECOND);
        let time = format!("{hour:02}{minute:02}{second:02}");
        let (volume, change) = (self.volume.to_string(), 1000 + self.volume % 5 * 100);
        let price = (70_000 + change).to_string();
        let trade = |(tr_cd, tr_key): &(String, String)| {
            let body = json!({
                "shcode": tr_key, "chetime": time, "price": price, "sign": "2",
                "change": change.to_string(), "drate": format!("{:.2}", change as f64 / 700.0),
                "open": "70200", "opentime": "090000", "high": "71500", "hightime": "090000",
                "low": "69900", "lowtime": "090000", "cgubun": "+", "cvolume": "1",
                "volume": volume, "value": "0", "msvolume": volume, "mschecnt": volume,
                "mdvolume": "0", "mdchecnt": "0", "cpower": "100.00", "w_avrg": "71200",
                "offerho": price, "bidho": "70900", "jnilvolume": "1234567", "status": "00",
                "exchname": "KRX",
            });
            json!({"header": {"tr_cd": tr_cd, "tr_key": tr_key}, "body": body})
        };
        self.open.iter().filter(|feed| TRADE_FEEDS.contains(&feed.0.as_str())).map(trade).collect()
    }
}
