//! The way to each issuer that the user has an account at, and our clock against theirs.

use std::collections::BTreeSet;

use bearerd_proto::{Error, Result};
use reqwest::StatusCode;

use super::finding::Finding;
use super::observed::Observed;
use crate::clock::{self, SECOND};
use crate::http;
use crate::issuer::token_origin_of;

const TOLERATED_SKEW_SECONDS: i64 = 60;
const OUTAGES: [StatusCode; 3] =
    [StatusCode::BAD_GATEWAY, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT];

pub fn check(observed: &Observed) -> Vec<Finding> {
    let named = observed.keys().map(|keys| (&keys.identity.id, &keys.identity.origin));
    let accounts = named.chain(observed.held().map(|account| (&account.id, &account.origin)));
    let with_token_origin = |(id, origin): (&String, &String)| {
        let issuer = id.split('@').next().unwrap_or_default();
        token_origin_of(issuer, origin).into_iter().chain([origin.clone()])
    };
    let origins: BTreeSet<_> = accounts.flat_map(with_token_origin).collect();
    let probed = crate::cli::runtime::block_on(async {
        // All at once, so that several silent issuers cost one time-out.
        let start = |origin| tokio::task::spawn_local(probe(origin));
        let mut findings = Vec::new();
        for task in origins.into_iter().map(start).collect::<Vec<_>>() {
            let outcome =
                task.await.map_err(|error| Error::setup(format!("{error}")).remedy("try again"))?;
            findings.extend(outcome.unwrap_or_else(|error| vec![Finding::failed(&error)]));
        }
        Ok(findings)
    });
    probed.unwrap_or_else(|error| vec![Finding::failed(&error)])
}

/// One `HEAD /`, which carries nothing of the account. Any status shows that the way is open.
async fn probe(origin: String) -> Result<Vec<Finding>> {
    let url = http::safe_url(&origin).map_err(|flaw| flaw.of("an account's origin"))?;
    let request = http::client(&url).await?.head(url);
    let sent = clock::now().wall / SECOND;
    let reply = http::send(request).await?;
    let received = clock::now().wall / SECOND;
    let way = if OUTAGES.contains(&reply.status) {
        let fact = format!("{origin} is out of service (HTTP {})", reply.status.as_u16());
        Finding::passing(fact, "try again later")
    } else {
        Finding::fine(format!("{origin} answers"))
    };
    // The date was written at some time between the two readings, so only the rest is skew.
    let ahead = reply.date().map(|date| date.max(sent).min(received) - date);
    Ok(vec![way, compare_clocks(ahead, &origin)])
}

fn compare_clocks(seconds_ahead: Option<i64>, origin: &str) -> Finding {
    match seconds_ahead {
        None => Finding::fine(format!("{origin} sends no date to compare the clock with")),
        Some(ahead) if ahead.abs() <= TOLERATED_SKEW_SECONDS => {
            Finding::fine(format!("the clock is within a minute of {origin}"))
        }
        Some(ahead) => {
            let side = if ahead > 0 { "ahead of" } else { "behind" };
            Finding::wrong(
                format!("the clock is {} s {side} {origin}", ahead.abs()),
                "turn on the system's automatic time (NTP)",
            )
        }
    }
}
