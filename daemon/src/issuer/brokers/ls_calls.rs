//! What each of LS's TRs does. `tests/catalogues/ls.tsv` has their titles and sources.

use std::sync::LazyLock;

use bearerd_proto::CallKind::{Order, Read};

use crate::issuer::catalogue::{Catalogue, Row};

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::by_header(ROWS, is_named_as_order));

/// Orders are coded like CSPAT00601, and their queries like CSPAQ12200.
fn is_named_as_order(tr: &str) -> bool {
    matches!(tr.as_bytes(), [b'c', _, _, _, b't', ..])
}

const ROWS: &[Row] = &[
    (
        Order,
        "POST",
        "/futureoption/order",
        "CCENT00100 CCENT00200 CCENT00300 CFOAT00100 CFOAT00200 CFOAT00300",
    ),
    (Order, "POST", "/overseas-futureoption/order", "CIDBT00100 CIDBT00900 CIDBT01000"),
    (Order, "POST", "/overseas-stock/order", "COSAT00301 COSAT00311 COSAT00400 COSMT00300"),
    (Order, "POST", "/stock/order", "CSPAT00601 CSPAT00701 CSPAT00801"),
    (Read, "POST", "/etc/time-search", "t0167"),
    (
        Read,
        "POST",
        "/futureoption/accno",
        "CCENQ10100 CCENQ30100 CCENQ90200 CFOAQ00600 CFOAQ10100 CFOAQ50600 CFOBQ10500 CFOEQ11100 \
         CFOEQ82600 CFOFQ02400 FOCCQ33700 t0434 t0441",
    ),
    (Read, "POST", "/futureoption/chart", "t2209 t2216 t8414 t8415 t8416 t8461 t8464 t8465 t8466"),
    (Read, "POST", "/futureoption/etc", "MMDAQ91200"),
    (Read, "POST", "/futureoption/investor", "t2541 t2545 t8462 t8463"),
    (
        Read,
        "POST",
        "/futureoption/market-data",
        "t2101 t2105 t2106 t2111 t2112 t2201 t2203 t2210 t2212 t2214 t2301 t2405 t2407 t2421 \
         t2424 t2522 t8401 t8402 t8403 t8404 t8405 t8406 t8426 t8427 t8432 t8433 t8434 t8435 \
         t8455 t8456 t8457 t8458 t8459 t8460 t8467 t9943 t9944",
    ),
    (Read, "POST", "/futureoption/order", "CFOBQ10800"),
    (Read, "POST", "/indtp/chart", "t4203 t8408 t8409 t8417 t8418 t8419"),
    (Read, "POST", "/indtp/market-data", "t1485 t1511 t1514 t1516 t8424"),
    (
        Read,
        "POST",
        "/overseas-futureoption/accno",
        "CIDBQ01400 CIDBQ01500 CIDBQ01800 CIDBQ02400 CIDBQ03000 CIDBQ05300 CIDEQ00800",
    ),
    (Read, "POST", "/overseas-futureoption/chart", "o3103 o3108 o3117 o3139"),
    (
        Read,
        "POST",
        "/overseas-futureoption/market-data",
        "o3101 o3104 o3105 o3106 o3107 o3116 o3121 o3123 o3125 o3126 o3127 o3128 o3136 o3137",
    ),
    (Read, "POST", "/overseas-stock/accno", "COSAQ00102 COSAQ01400 COSOQ00201 COSOQ02701"),
    (Read, "POST", "/overseas-stock/chart", "g3103 g3202 g3203 g3204"),
    (Read, "POST", "/overseas-stock/market-data", "g3101 g3102 g3104 g3106 g3112 g3190"),
    (
        Read,
        "POST",
        "/stock/accno",
        "CDPCQ04700 CSPAQ00600 CSPAQ12200 CSPAQ12300 CSPAQ13700 CSPAQ22200 CSPBQ00200 FOCCQ33600 \
         t0150 t0151 t0424 t0425",
    ),
    (Read, "POST", "/stock/chart", "t1665 t8410 t8411 t8412 t8451 t8452 t8453"),
    (
        Read,
        "POST",
        "/stock/elw",
        "t1950 t1951 t1954 t1956 t1958 t1959 t1960 t1961 t1964 t1966 t1969 t1971 t1972 t1973 \
         t1974 t1988 t8431 t9905 t9907 t9942",
    ),
    (
        Read,
        "POST",
        "/stock/etc",
        "CLNAQ00100 t1403 t1411 t1638 t1921 t1926 t1927 t1941 t8430 t8436",
    ),
    (Read, "POST", "/stock/etf", "t1901 t1902 t1903 t1904 t1906"),
    (Read, "POST", "/stock/exchange", "t1752 t1764 t1771"),
    (Read, "POST", "/stock/frgr-itt", "t1702 t1716 t1717"),
    (Read, "POST", "/stock/high-item", "t1441 t1444 t1452 t1463 t1466 t1481 t1482 t1489 t1492"),
    (Read, "POST", "/stock/investinfo", "t3102 t3202 t3320 t3341 t3401 t3518 t3521 t8428"),
    (Read, "POST", "/stock/investor", "t1601 t1602 t1603 t1615 t1617 t1621 t1664"),
    (Read, "POST", "/stock/item-search", "t1809 t1825 t1826 t1852 t1856 t1859 t1860 t1866"),
    (
        Read,
        "POST",
        "/stock/market-data",
        "t1101 t1102 t1104 t1105 t1109 t1301 t1302 t1305 t1308 t1310 t1404 t1405 t1410 t1422 \
         t1427 t1442 t1449 t1471 t1475 t1486 t1488 t8407 t8450 t8454 t9945",
    ),
    (Read, "POST", "/stock/program", "t1631 t1632 t1633 t1636 t1637 t1640 t1662"),
    (Read, "POST", "/stock/sector", "t1531 t1532 t1533 t1537 t8425"),
];
