//! Times that issuers write with no zone. They are KST, whatever zone this machine is in.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

const KST: Offset = Offset::constant(9);

/// In Unix seconds.
pub fn parse(format: &str, text: &str) -> Option<i64> {
    Some(KST.to_timestamp(DateTime::strptime(format, text.trim()).ok()?).ok()?.as_second())
}

pub fn write(format: &str, seconds: i64) -> String {
    KST.to_datetime(Timestamp::from_second(seconds).unwrap_or_default())
        .strftime(format)
        .to_string()
}
