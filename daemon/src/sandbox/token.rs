//! What an LS token looks like, how long it claims to live, and how long it does.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use crate::clock::{DAY, HOUR, MINUTE, Millis, SECOND};

const KST_OFFSET: Millis = 9 * HOUR;
const DAY_END: Millis = 7 * HOUR;
const DAWN: Millis = DAY_END - 5 * MINUTE;

/// How a sandbox issues tokens and takes calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// Every token lives this long, and not until 07:00.
    pub lifetime: Option<Millis>,
    /// What the last five minutes before 07:00 give.
    pub dawn: Dawn,
    /// Sends `expire_in`, a string, as LS's field table says, and not `expires_in`, a number.
    pub lifetime_as_text: bool,
    /// Refuses calls beyond LS's limit for their TR.
    pub limits: bool,
}

/// What a token issued from 06:55 to 07:00 KST claims. Nobody has reported which is true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Dawn {
    /// It claims to end at 07:00, and does
    EndsAtSeven,
    /// It claims another day, and dies at 07:00
    #[default]
    ClaimsADay,
}

/// The time since midnight in Korea.
pub fn time_of_day_kst(time: Millis) -> Millis {
    (time + KST_OFFSET).rem_euclid(DAY)
}

#[derive(Clone)]
pub(super) struct Token {
    pub text: String,
    pub claims_until: Millis,
    pub dies_at: Millis,
}

impl Token {
    pub fn new(app_key: &str, habits: Habits, now: Millis) -> Self {
        let (claims_until, dies_at) = ends(habits, now);
        Self { text: jwt(app_key, now, claims_until), claims_until, dies_at }
    }
}

/// The end that a token issued `now` claims, and its real one.
fn ends(habits: Habits, now: Millis) -> (Millis, Millis) {
    if let Some(lifetime) = habits.lifetime {
        return (now + lifetime, now + lifetime);
    }
    let time = time_of_day_kst(now);
    let today = now - time + DAY_END;
    let tomorrow = today + DAY;
    match time {
        DAY_END.. => (tomorrow, tomorrow),
        DAWN.. if habits.dawn == Dawn::EndsAtSeven => (today, today),
        _ => (tomorrow, today),
    }
}

/// The signature is noise: the sandbox knows a token by its text.
fn jwt(app_key: &str, now: Millis, until: Millis) -> String {
    let id = |length| (0..length).map(|_| fastrand::digit(16)).collect::<String>();
    let audience = [8, 4, 4, 4, 12].map(id).join("-");
    let claims = json!({
        "sub": "token",
        "aud": audience,
        "nbf": now / SECOND,
        "grant_type": "Client",
        "iss": "unogw",
        "exp": until / SECOND,
        "iat": now / SECOND,
        "jti": app_key,
    });
    let signature: Vec<u8> = (0..64).map(|_| fastrand::u8(..)).collect();
    [br#"{"typ":"JWT","alg":"HS512"}"#, claims.to_string().as_bytes(), &signature]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-02 00:00 KST.
    const MIDNIGHT: Millis = 1_798_815_600 * SECOND;

    #[test]
    fn a_token_dies_at_the_first_seven_whatever_it_claims() {
        let cases = [
            (HOUR, Dawn::EndsAtSeven, 31, 7),
            (DAWN - 1, Dawn::EndsAtSeven, 31, 7),
            (DAWN, Dawn::EndsAtSeven, 7, 7),
            (DAWN, Dawn::ClaimsADay, 31, 7),
            (DAY_END, Dawn::EndsAtSeven, 31, 31),
            (DAY - 1, Dawn::ClaimsADay, 31, 31),
        ];
        for (time, dawn, claimed, real) in cases {
            let expected = (MIDNIGHT + claimed * HOUR, MIDNIGHT + real * HOUR);
            assert_eq!(ends(Habits { dawn, ..Habits::default() }, MIDNIGHT + time), expected);
        }
    }

    #[test]
    fn a_token_carries_the_raw_app_key() {
        let keys = crate::sandbox::Keys::default();
        let text = Token::new(&keys.app_key, Habits::default(), MIDNIGHT).text;
        let claims = URL_SAFE_NO_PAD.decode(text.split('.').nth(1).unwrap()).unwrap();
        let claims: serde_json::Value = serde_json::from_slice(&claims).unwrap();
        assert_eq!(claims["jti"], keys.app_key);
        assert_eq!((keys.app_key.len(), keys.secret.len(), text.len()), (36, 32, 380));
    }
}
