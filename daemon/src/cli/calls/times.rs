//! The times of `--since` and `--until`, as people type them.

use bearerd_proto::tidy;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::clock::{self, Millis};

const ADVICE: &str = "write a span such as 30m, 2h or 7d, or a time such as today, 09:00, 2027-01-02 \
    or \"2027-01-02 09:00\"";

/// A date alone means the start of that day.
pub fn since(text: &str) -> Result<Millis, &'static str> {
    parse(text, &local(clock::now().wall), false).ok_or(ADVICE)
}

/// A date alone means the end of that day.
pub fn until(text: &str) -> Result<Millis, &'static str> {
    parse(text, &local(clock::now().wall), true).ok_or(ADVICE)
}

/// `time` in the user's time zone.
pub fn local(time: Millis) -> ZonedDateTime {
    Timestamp::from_millisecond(time).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

pub fn parse(text: &str, now: &ZonedDateTime, is_end: bool) -> Option<Millis> {
    let text = tidy(text).to_lowercase();
    if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(exact.as_millisecond());
    }
    let span = if text == "now" { Ok(Span::new()) } else { text.parse::<Span>() };
    // To the parser of spans, `09:00:00` is nine hours.
    if let Some(span) = span.ok().filter(|_| !text.contains(':')) {
        return Some(now.checked_sub(span.abs()).ok()?.timestamp().as_millisecond());
    }
    let is_parting = |&at: &usize| text[..at].ends_with(|c: char| c.is_ascii_digit());
    let parting = text.find(' ').or_else(|| text.find('t').filter(is_parting));
    let (day, time) = match parting {
        Some(at) => (&text[..at], Some(text[at + 1..].trim())),
        None if text.contains(':') => ("today", Some(&*text)),
        None => (&*text, None),
    };
    let day = date(day, now.date())?;
    let moment = match time {
        Some(time) => day.to_datetime(time_of_day(time)?),
        None if is_end => day.tomorrow().ok()?.into(),
        None => day.into(),
    };
    Some(moment.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().as_millisecond())
}

fn date(text: &str, today: Date) -> Option<Date> {
    match text {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        _ => {
            let text = text.replace(['/', '.'], "-");
            let date = text.parse().or_else(|_| Date::strptime("%Y-%m-%d", &text)).ok();
            // In `1/2/27` the year is not first.
            date.filter(|date| date.year() >= 1970)
        }
    }
}

fn time_of_day(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S%.f"].iter().find_map(|format| Time::strptime(format, text).ok())
}

#[cfg(test)]
mod tests {
    use jiff::tz::offset;

    use super::*;

    #[test]
    fn each_way_to_write_a_time_is_read_in_the_users_zone() {
        let at = |text: &str| format!("{text}+09:00").parse::<Timestamp>().unwrap();
        let now = at("2027-01-02T15:00").to_zoned_datetime(TimeZone::fixed(offset(9)));
        let spellings = [
            (
                "2027-01-02T13:00",
                &["2h", "2H", "120m", "2 hours ago", "-2h", " '2h' ", "13:00"][..],
            ),
            ("2027-01-02T00:00", &["2027-01-02", "2027/1/2", "2027.01.02", "20270102", "Today"]),
            ("2027-01-02T09:00", &["2027-01-02 09:00", "2027-01-02T9:00", "09:00:00"]),
            ("2027-01-02T09:00", &["2027-01-02T00:00:00Z", "2027-01-02T09:00:00.000+09:00"]),
            ("2027-01-01T15:00", &["1d", "yesterday 15:00"]),
        ];
        for (meant, texts) in spellings {
            for text in texts {
                assert_eq!(parse(text, &now, false), Some(at(meant).as_millisecond()), "{text}");
            }
        }
        assert_eq!(parse("yesterday", &now, true), Some(at("2027-01-02T00:00").as_millisecond()));
        for text in ["", "2", "soon", "2027-13-01", "1/2/27", "25:00", "99999999y", "어제"] {
            assert_eq!(parse(text, &now, false), None, "{text}");
        }
    }
}
