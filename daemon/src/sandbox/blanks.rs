//! Fills a reply's block with the fields that the sandbox has no value for.

use serde_json::{Value, json};

/// `block`, with a blank of its kind for each name. A name that ends in `#` stands for five fields,
/// numbered from 1.
pub(super) fn with_blanks(mut block: Value, texts: &str, integers: &str, decimals: &str) -> Value {
    for (names, blank) in [(texts, json!("")), (integers, json!(0)), (decimals, json!("0.00"))] {
        for name in names.split_whitespace() {
            for number in 1..=5 {
                block[name.replace('#', &number.to_string())] = blank.clone();
            }
        }
    }
    block
}
