//! The `Bearer` challenge of a `WWW-Authenticate` header.

use http_auth::ChallengeParser;

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub insufficient_scope: bool,
}

impl Challenge {
    /// What cannot be read counts as unsaid: discovery has well-known URLs to fall back on.
    pub fn parse(header: &str) -> Self {
        let mut challenges = ChallengeParser::new(header).map_while(Result::ok);
        let Some(bearer) =
            challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Self::default();
        };
        let parameter = |wanted: &str| {
            let (_, value) =
                bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.to_unescaped())
        };
        Self {
            resource_metadata: parameter("resource_metadata"),
            scopes: parameter("scope")
                .unwrap_or_default()
                .split_whitespace()
                .map(Into::into)
                .collect(),
            insufficient_scope: parameter("error").as_deref() == Some("insufficient_scope"),
        }
    }
}
