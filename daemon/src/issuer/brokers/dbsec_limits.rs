//! DB증권's limit for each endpoint. The figures are those of `docs/api_support_matrix.md` in its
//! SDK, DBsecurities/dbsec-open-api, in August 2026.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// A folder under `/api/v1`, calls a second, and the endpoints in it that each allow so many.
const LIMITS: [(&str, f64, &str); 38] = [
    ("quote/common", 3.0, "group-stocks"),
    ("quote/common", 2.0, "group-list"),
    ("quote/kr-chart", 4.0, "day min month tick week"),
    ("quote/kr-futureoption/inquiry", 10.0, "option-ticker"),
    ("quote/kr-futureoption/inquiry", 5.0, "orderbook price"),
    ("quote/kr-futureoption/inquiry", 3.0, "future-ticker"),
    ("quote/kr-futureoption/inquiry", 2.0, "daily-price hour-price multiprice"),
    ("quote/kr-futureoption/inquiry", 1.0, "option-board"),
    ("quote/kr-stock/inquiry", 5.0, "price"),
    (
        "quote/kr-stock/inquiry",
        3.0,
        "daily-price elw-ticker hour-price orderbook rank-list stock-ticker",
    ),
    (
        "quote/kr-stock/inquiry",
        2.0,
        "daily-investor daily-investor-u etf-holdings industry-cls industry-components \
         multiprice sector-cls sector-components",
    ),
    ("quote/krx-bond", 2.0, "search"),
    ("quote/krx-bond/inquiry", 2.0, "orderbook price"),
    ("quote/overseas-futureoption/future-chart", 10.0, "tick"),
    ("quote/overseas-futureoption/future-chart", 2.0, "dwmonth min"),
    ("quote/overseas-futureoption/inquiry", 2.0, "daily-price orderbook-price"),
    ("quote/overseas-futureoption/option-chart", 10.0, "tick"),
    ("quote/overseas-futureoption/option-chart", 2.0, "dwmonth min"),
    ("quote/overseas-stock/chart", 4.0, "day min month tick week"),
    (
        "quote/overseas-stock/inquiry",
        2.0,
        "hour-price multiprice orderbook price rank-list stock-ticker",
    ),
    ("trading/kr-futureoption", 10.0, "order order-cancel order-revision"),
    (
        "trading/kr-futureoption/inquiry",
        2.0,
        "able-orderqty balance balance-evalstatus transaction-history",
    ),
    ("trading/kr-futureoption/inquiry", 1.0, "day-rlzpnl deposit-detail"),
    ("trading/kr-stock", 10.0, "order order-nxt"),
    ("trading/kr-stock", 3.0, "order-cancel order-cancel-nxt order-revision order-revision-nxt"),
    (
        "trading/kr-stock/inquiry",
        2.0,
        "able-orderqty balance daily-ernrate trading-history transaction-history",
    ),
    (
        "trading/kr-stock/inquiry",
        1.0,
        "able-crdlimit able-crdrepayment acnt-deposit daliy-trade-report rdterm-ernrate \
         stock-ernrate",
    ),
    ("trading/krx-bond", 5.0, "order order-cancel order-revision"),
    ("trading/krx-bond/inquiry", 2.0, "balance balance-evalstatus transaction-history"),
    ("trading/night-futureoption", 10.0, "order order-cancel order-revision"),
    ("trading/night-futureoption/inquiry", 2.0, "balance cmedt"),
    ("trading/overseas-futureoption", 10.0, "order"),
    ("trading/overseas-futureoption", 5.0, "order-revision"),
    (
        "trading/overseas-futureoption/inquiry",
        2.0,
        "able-orderqty balance daily-open-interest deposit open-interest order-history \
         product-margin term-trade-history transaction-history untransaction-history",
    ),
    ("trading/overseas-stock", 10.0, "order"),
    ("trading/overseas-stock/inquiry", 3.0, "balance-margin"),
    (
        "trading/overseas-stock/inquiry",
        2.0,
        "able-orderqty avg-pur-price day-rlzpnl deposit-detail trade-history trading-history \
         transaction-history",
    ),
    ("websocket", 1.0, "disconnectsession"),
];

/// Calls a second at `path`, which is in lower case.
pub fn published(path: &str) -> Option<f64> {
    static BY_PATH: LazyLock<BTreeMap<String, f64>> = LazyLock::new(|| {
        let each = |(folder, limit, names): (&'static str, f64, &'static str)| {
            names.split(' ').map(move |name| (format!("/api/v1/{folder}/{name}"), limit))
        };
        LIMITS.into_iter().flat_map(each).collect()
    });
    BY_PATH.get(path).copied()
}
