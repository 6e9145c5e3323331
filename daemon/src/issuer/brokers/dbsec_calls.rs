//! What each of DB증권's endpoints does. `tests/catalogues/dbsec.tsv` has their titles and sources.

use std::sync::LazyLock;

use bearerd_proto::CallKind::{Order, Other, Read};

use crate::issuer::catalogue::{Catalogue, Row};

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::by_path(ROWS, is_named_as_order));

/// Quotes have paths such as `/inquiry/orderbook`.
fn is_named_as_order(call: &str) -> bool {
    call.contains("/order") && !call.contains("/inquiry/")
}

const ROWS: &[Row] = &[
    (Order, "POST", "/api/v1/trading/kr-futureoption", "order order-cancel order-revision"),
    (
        Order,
        "POST",
        "/api/v1/trading/kr-stock",
        "order order-cancel order-cancel-nxt order-nxt order-revision order-revision-nxt",
    ),
    (Order, "POST", "/api/v1/trading/krx-bond", "order order-cancel order-revision"),
    (Order, "POST", "/api/v1/trading/night-futureoption", "order order-cancel order-revision"),
    (Order, "POST", "/api/v1/trading/overseas-futureoption", "order order-revision"),
    (Order, "POST", "/api/v1/trading/overseas-stock", "order"),
    (Other, "POST", "/api/v1/websocket", "disconnectSession"),
    (Read, "POST", "/api/v1/quote/common", "group-list group-stocks"),
    (Read, "POST", "/api/v1/quote/kr-chart", "day min month tick week"),
    (
        Read,
        "POST",
        "/api/v1/quote/kr-futureoption/inquiry",
        "daily-price future-ticker hour-price multiprice option-board option-ticker orderbook \
         price",
    ),
    (
        Read,
        "POST",
        "/api/v1/quote/kr-stock/inquiry",
        "daily-investor daily-investor-u daily-price elw-ticker etf-holdings hour-price \
         industry-cls industry-components multiprice orderbook price rank-list sector-cls \
         sector-components stock-ticker",
    ),
    (Read, "POST", "/api/v1/quote/krx-bond", "search"),
    (Read, "POST", "/api/v1/quote/krx-bond/inquiry", "orderbook price"),
    (Read, "POST", "/api/v1/quote/overseas-futureoption/future-chart", "dwmonth min tick"),
    (Read, "POST", "/api/v1/quote/overseas-futureoption/inquiry", "daily-price orderbook-price"),
    (Read, "POST", "/api/v1/quote/overseas-futureoption/option-chart", "dwmonth min tick"),
    (Read, "POST", "/api/v1/quote/overseas-stock/chart", "day min month tick week"),
    (
        Read,
        "POST",
        "/api/v1/quote/overseas-stock/inquiry",
        "hour-price multiprice orderbook price rank-list stock-ticker",
    ),
    (
        Read,
        "POST",
        "/api/v1/trading/kr-futureoption/inquiry",
        "able-orderqty balance balance-evalstatus day-rlzpnl deposit-detail transaction-history",
    ),
    (
        Read,
        "POST",
        "/api/v1/trading/kr-stock/inquiry",
        "able-crdlimit able-crdrepayment able-orderqty acnt-deposit balance daily-ernrate \
         daliy-trade-report rdterm-ernrate stock-ernrate trading-history transaction-history",
    ),
    (
        Read,
        "POST",
        "/api/v1/trading/krx-bond/inquiry",
        "balance balance-evalstatus transaction-history",
    ),
    (Read, "POST", "/api/v1/trading/night-futureoption/inquiry", "balance cmedt"),
    (
        Read,
        "POST",
        "/api/v1/trading/overseas-futureoption/inquiry",
        "able-orderqty balance daily-open-interest deposit open-interest order-history \
         product-margin term-trade-history transaction-history untransaction-history",
    ),
    (
        Read,
        "POST",
        "/api/v1/trading/overseas-stock/inquiry",
        "able-orderqty avg-pur-price balance-margin day-rlzpnl deposit-detail trade-history \
         trading-history transaction-history",
    ),
];
