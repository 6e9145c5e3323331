//! The device grant (RFC 8628), for machines without a browser.

use std::time::Duration;

use bearerd_proto::{ErrorCode, Result, printable};
use url::Url;

use super::refusal;
use super::registration::DEVICE_GRANT;
use super::tokens::{TokenRequester, TokenResponse};

const USUAL_INTERVAL_SECONDS: i64 = 5;
const SLOW_DOWN: Duration = Duration::from_secs(5);

pub struct DeviceCode {
    pub url: Url,
    pub user_code: String,
    device_code: String,
    interval: Duration,
}

impl DeviceCode {
    pub async fn request(
        requester: &TokenRequester<'_>,
        url: &str,
        scopes: &[String],
    ) -> Result<Self> {
        let scope = requester.metadata.scope_parameter(scopes);
        let reply = requester.post(url, &requester.with_resource(&[("scope", &scope)])).await?;
        let page =
            reply.text("verification_uri_complete").or_else(|| reply.text("verification_uri"));
        let (Some(page), Some(user_code), Some(device_code)) =
            (page, reply.text("user_code"), reply.text("device_code"))
        else {
            return Err(refusal::failure(&reply));
        };
        let seconds = reply.number("interval").unwrap_or(USUAL_INTERVAL_SECONDS).max(1);
        Ok(Self {
            url: requester.server.vet(page, "verification page")?,
            user_code: printable(user_code),
            device_code: device_code.into(),
            interval: Duration::from_secs(seconds.unsigned_abs()),
        })
    }

    /// Polls until the user has answered. The caller bounds the time.
    pub async fn wait(mut self, requester: &TokenRequester<'_>) -> Result<TokenResponse> {
        loop {
            tokio::time::sleep(self.interval).await;
            let error = match requester
                .request(&[("grant_type", DEVICE_GRANT), ("device_code", &self.device_code)])
                .await
            {
                Ok(issued) => return Ok(issued),
                Err(error) => error,
            };
            match (error.issuer_code.as_deref(), error.code) {
                (Some("authorization_pending"), _) => {}
                (Some("slow_down"), _)
                | (None, ErrorCode::IssuerUnavailable | ErrorCode::RateLimited) => {
                    self.interval = self.interval.saturating_add(SLOW_DOWN);
                }
                _ => return Err(error),
            }
        }
    }
}
