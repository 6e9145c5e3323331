//! Authorization servers that need something which their metadata does not tell.

use url::Url;

use super::metadata::Metadata;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Standard,
    /// `prompt=consent` locks out users whose administrator consents for them, and a refresh
    /// without `scope` may be taken to be for another API.
    Entra,
    /// It gives a refresh token for `access_type=offline`, and has no `offline_access` scope.
    Google,
    /// Before 26.8, a registration with `scope` loses the realm's default scopes, and with them
    /// the token's audience. One without it may ask for any optional scope.
    Keycloak,
}

impl Dialect {
    /// It goes by paths, which stay the same in a national cloud and under a custom domain.
    pub fn of(metadata: &Metadata) -> Self {
        let url = metadata.authorization_endpoint.as_deref().and_then(|url| Url::parse(url).ok());
        match url.as_ref().map_or("", Url::path) {
            "/o/oauth2/v2/auth" | "/o/oauth2/auth" => Self::Google,
            path if path.ends_with("/oauth2/v2.0/authorize") => Self::Entra,
            path if path.ends_with("/protocol/openid-connect/auth") => Self::Keycloak,
            _ => Self::Standard,
        }
    }
}
