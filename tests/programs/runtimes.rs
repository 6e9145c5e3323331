//! Programs on no broker's library, with LS's origin in their source.

use super::internet::Internet;
use super::{PRICE, installed, script, wrapped};
use crate::support::assert_says;

fn gets_a_quote(runtime: &str, program: &str) {
    Internet::direct(|internet| {
        let (_ls, home) = internet.ls();
        assert_says(&wrapped(&home, &[runtime, program]), &[PRICE]);
        assert_eq!(internet.token_requesters(), ["bearerd"]);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn node_fetch() {
    gets_a_quote("node", &script("use_fetch.mjs"));
}

#[test]
#[ignore = "run by .ci/programs"]
fn curl() {
    gets_a_quote("sh", &script("use_curl.sh"));
}

#[test]
#[ignore = "run by .ci/programs"]
fn dotnet_http_client() {
    gets_a_quote("dotnet", &installed("dotnet/bin/Quote/debug/Quote.dll"));
}
