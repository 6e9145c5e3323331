//! What each of NH's endpoints does. `tests/catalogues/nh.tsv` has their titles and sources.

use std::sync::LazyLock;

use bearerd_proto::CallKind::{Order, Other, Read};

use crate::issuer::catalogue::{Catalogue, Row};

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::by_path(ROWS, is_named_as_order));

/// A path is `/ASSETS/KIND/v1/NAME`. A query's name can hold the word too, as `orderable`.
fn is_named_as_order(call: &str) -> bool {
    call.split('/').any(|segment| segment == "order")
}

const ROWS: &[Row] = &[
    (Order, "POST", "/gbfuture/order/v1", "buy cancel modify"),
    (Order, "POST", "/gbstock/order/v1", "buy cancel modify reservedCancel reservedSubmit sell"),
    (
        Order,
        "POST",
        "/krbond/order/v1",
        "bondBuy bondCancel bondModify bondSell bondSubstituteSell",
    ),
    (Order, "POST", "/krfuture/order/v1", "day dayCancel dayModify night nightCancel nightModify"),
    (Order, "POST", "/krgold/order/v1", "goldBuy goldCancel goldModify goldSell"),
    (
        Order,
        "POST",
        "/krstock/order/v1",
        "cancel cashBuy cashSell creditBuy creditSell modify reservedCancel reservedOrder",
    ),
    (Other, "POST", "/websocket/close", "session"),
    (Read, "POST", "/common/inquiry/v1", "depositWithdrawal totalTransaction"),
    (Read, "POST", "/gbfuture/inquiry/v1", "deposit margin orderable pnl todayOrderHistory"),
    (
        Read,
        "POST",
        "/gbfuture/quote/v1",
        "current executionTrendDaily executionTrendMonthly executionTrendTick \
         executionTrendWeekly marketOperationInfo minute productInfo quote symbolDetail",
    ),
    (
        Read,
        "POST",
        "/gbstock/inquiry/v1",
        "balance buyableAmount dailyTransaction margin periodPnl periodPnlDetail reservedInquiry \
         unexecuted",
    ),
    (Read, "POST", "/gbstock/quote/v1", "current executionTrend period symbolIndexFxPeriod"),
    (
        Read,
        "POST",
        "/krbond/inquiry/v1",
        "bondBalance bondModifiableOrder bondOrderableQuantity bondSubstituteBalance",
    ),
    (
        Read,
        "POST",
        "/krbond/quote/v1",
        "bondCurrent bondDaily bondDetail bondFairValue bondIssuance bondTradingStatus \
         fairValueYield inflationBond rateSpreadDailyYield smallBondIssuance \
         smallBondQuoteTrading smallBondReportedYield smallBondTimeCurrent yieldComparisonByType \
         yieldTrend",
    ),
    (
        Read,
        "POST",
        "/krfuture/inquiry/v1",
        "balance commission evalPnl executionHistory margin nightBalance nightMargin \
         nightOrderExecutionHistory nightOrderable orderExecutionHistory orderable",
    ),
    (
        Read,
        "POST",
        "/krfuture/quote/v1",
        "daily day dayPeriod intradayExpectedTrend night nightPeriod timeProgramTrading \
         tradingStatus",
    ),
    (
        Read,
        "POST",
        "/krgold/inquiry/v1",
        "goldDepositAndBalance goldExecution goldOrderableQuantity",
    ),
    (
        Read,
        "POST",
        "/krgold/quote/v1",
        "goldCurrent goldDailyInvestorTrade goldDailyTrend goldVolatilityTrade",
    ),
    (
        Read,
        "POST",
        "/krstock/inquiry/v1",
        "assetStatus balance buyableQuantity dailyOrderExecution dailyPnl integratedMargin \
         realizedPnl reservedInquiry rightsHeld rightsScheduled sellableQuantity tradingPnl",
    ),
    (
        Read,
        "POST",
        "/krstock/quote/v1",
        "afterHoursCurrent afterHoursExpected currentAfterHoursDaily currentAfterHoursExecution \
         currentDaily currentExecution currentInvestor currentPrice etfComponents etfCurrent \
         period",
    ),
    (Read, "POST", "/n2", "acctinfo"),
];
