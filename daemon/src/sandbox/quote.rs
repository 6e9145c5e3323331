//! The reply to `t1102`. It has every field, since typed clients refuse one that lacks any.

use serde_json::{Value, json};

use super::blanks::with_blanks;
use super::replies::Refusal;

const TEXTS: &str = "opentime hightime lowtime high52wdate low52wdate memedan offernocd# offerno# \
    bidnocd# bidno# highyeardate lowyeardate gsmm listdate name name2 info# janginfo tonghwa \
    shterm_text spac_gubun alloc_gubun alloc_text low_lqdt_gu abnormal_rise_gu lend_text ty_text";
const INTEGERS: &str = "recprice avg uplmtprice dnlmtprice jnilvolume volumediff high52w low52w \
    listing jkrate dvol# dcha# dval# davg# svol# scha# sval# savg# fwdvl ftradmdcha ftradmdval \
    ftradmdvag fwsvl ftradmscha ftradmsval ftradmsvag value jvolume highyear lowyear target \
    capital abscnt parprice subprice total bfsales bfoperatingincome bfordinaryincome bfnetincome \
    bfsales2 bfoperatingincome2 bfordinaryincome2 bfnetincome2 svi_uplmtprice svi_dnlmtprice \
    issueprice";
const DECIMALS: &str = "exhratio per pbrx ddiff# sdiff# ftradmddiff ftradmsdiff vol bfeps bfeps2 \
    salert opert ordrt netrt epsrt t_per";

/// The same made-up prices for any stock.
pub(super) fn quote(body: &[u8]) -> Result<Value, Refusal> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = body["t1102InBlock"]["shcode"]
        .as_str()
        .ok_or(Refusal::Malformed(r#"send a body such as {"t1102InBlock":{"shcode":"005930"}}"#))?;
    let block = json!({
        "shcode": code, "hname": "샌드박스", "price": 71_000, "sign": "2", "change": 1000,
        "diff": "1.43", "volume": 1_234_567, "open": 70_200, "high": 71_500, "low": 69_900,
    });
    Ok(json!({
        "rsp_cd": "00000",
        "rsp_msg": "정상적으로 조회가 완료되었습니다.",
        "t1102OutBlock": with_blanks(block, TEXTS, INTEGERS, DECIMALS),
    }))
}
