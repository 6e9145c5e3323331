//! The replies about the account: a paper one, with some cash and ten shares of one stock.

use serde_json::{Value, json};

use super::blanks::with_blanks;

/// The client `ebest` tells a paper account from a real one by the first word.
const DONE: &str = "모의투자 조회가 완료되었습니다.";
const NAME: &str = "샌드박스";
const NUMBER: &str = "55500000001";
const CASH: i64 = 10_000_000;
const SHARES: i64 = 10;
const COST: i64 = SHARES * 70_000;
const WORTH: i64 = SHARES * 71_000;

const DEPOSIT_SUMS: &str = "Dps D1Dps D2Dps MnyOrdAbleAmt MnyoutAbleAmt SeOrdAbleAmt KdqOrdAbleAmt \
    D1OrdAbleAmt D1PrsmptWthdwAbleAmt D2PrsmptWthdwAbleAmt MgnRat100pctOrdAbleAmt \
    MgnRat50ordAbleAmt MgnRat35ordAbleAmt";
const DEPOSIT_ZEROS: &str = "AddCrdtPldgMny AddCrdtPldgSubst AddPldgMny ChckAmt CrdayBuyAdjstAmt \
    CrdaySellAdjstAmt CrdtIntdltAmt CrdtOrdAbleAmt CrdtPldgAmtMny CrdtPldgOrdAmt CrdtPldgRuseAmt \
    CrdtPldgSubstAmt CslLoanAmtdt1 D1ovdRepayRqrdAmt D2ovdRepayRqrdAmt DpslRestrcAmt DpspdgLoanAmt \
    EtclndAmt Imreq InvstOrgAmt InvstPlAmt MgnMny MgnSubst MloanAmt MnyrclAmt NtdayPrsmptCvrgAmt \
    OrgPdlckAmt OrgPldgAmt OrgPldgSumAmt PdlckAmt PrdayBuyAdjstAmt PrdaySellAdjstAmt RcvblAmt \
    RqrdPldgAmt SubPldgAmt SubPldgSumAmt SubstAmt SubstOrdAbleAmt";

/// `t0424`.
pub(super) fn holdings() -> Value {
    let holding = json!({
        "expcode": "005930", "hname": NAME, "jonggb": "3", "janqty": SHARES, "mdposqt": SHARES,
        "pamt": COST / SHARES, "mamt": COST, "price": WORTH / SHARES, "appamt": WORTH,
        "dtsunik": WORTH - COST, "sunikrt": "1.43", "janrt": "100.00",
    });
    let zeros = "sinamt sininter fee tax msat mpms mdat mpmd jsat jpms jdat jpmd sysprocseq";
    json!({
        "rsp_cd": "00000",
        "rsp_msg": DONE,
        "t0424OutBlock": {
            "sunamt": CASH + WORTH, "sunamt1": CASH, "mamt": COST, "tappamt": WORTH,
            "dtsunik": 0, "tdtsunik": WORTH - COST, "cts_expcode": "",
        },
        "t0424OutBlock1": [with_blanks(holding, "jangb marketgb loandt lastdt", zeros, "")],
    })
}

/// `CSPAQ12200`. LS answers its success with a code other than zero.
pub(super) fn deposit() -> Value {
    let mut sums =
        json!({"RecCnt": 1, "AcntNm": NAME, "BalEvalAmt": WORTH, "DpsastTotamt": CASH + WORTH});
    for name in DEPOSIT_SUMS.split(' ') {
        sums[name] = CASH.into();
    }
    json!({
        "rsp_cd": "00136",
        "rsp_msg": DONE,
        "CSPAQ12200OutBlock1": question("MgmtBrnNo BalCreTp"),
        "CSPAQ12200OutBlock2": with_blanks(sums, "BrnNm", DEPOSIT_ZEROS, "PnlRat ChgAfPldgRat"),
    })
}

/// `FOCCQ33600`, for a period in which nothing happened.
pub(super) fn returns() -> Value {
    let zeros = "BnsctrAmt MnyinAmt MnyoutAmt InvstAvrbalPramt InvstPlAmt";
    let totals = with_blanks(json!({"RecCnt": 1, "AcntNm": NAME}), "", zeros, "InvstErnrat");
    json!({
        "rsp_cd": "00136",
        "rsp_msg": DONE,
        "FOCCQ33600OutBlock1": question("QrySrtDt QryEndDt TermTp"),
        "FOCCQ33600OutBlock2": totals,
        "FOCCQ33600OutBlock3": [],
    })
}

/// The block that says which account was asked about.
fn question(texts: &str) -> Value {
    with_blanks(json!({"RecCnt": 1, "AcntNo": NUMBER, "Pwd": "********"}), texts, "", "")
}
