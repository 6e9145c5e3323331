//! What each of Toss's calls does. `tests/catalogues/toss.tsv` has their titles and the source.

use std::sync::LazyLock;

use bearerd_proto::CallKind::{Order, Read};

use crate::issuer::catalogue::{Catalogue, Row};

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::by_path(ROWS, is_named_as_order));

fn is_named_as_order(call: &str) -> bool {
    !call.starts_with("get ") && !call.starts_with("head ") && call.contains("orders")
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    (Order, "POST", "/api/v1",
        "conditional-orders conditional-orders/*/modify orders orders/*/cancel orders/*/modify"),
    (Order, "DELETE", "/api/v1", "conditional-orders/*"),
    (Read, "GET", "/api/v1",
        "accounts buying-power candles commissions conditional-orders conditional-orders/* \
         exchange-rate holdings market-calendar/KR market-calendar/US market-indicators/prices \
         market-indicators/*/candles market-indicators/*/investor-trading orderbook orders \
         orders/* price-limits prices rankings sectors sectors/rankings sectors/* sectors/*/etfs \
         sectors/*/stocks sellable-quantity stocks stocks/all stocks/*/credit-trades \
         stocks/*/investor-trading stocks/*/program-trades stocks/*/securities-lending \
         stocks/*/short-selling stocks/*/warnings trades transactions"),
];
