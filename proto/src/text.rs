//! Text on its way in from people, and on its way out to them.

const VISIBLE_CHARS: usize = 4;
/// Below this, four characters would be too much of the value.
const SHORTEST_PARTLY_SHOWN: usize = 3 * VISIBLE_CHARS;

/// `****` and the last four characters, or `****` alone for a short value.
pub fn mask(value: &str) -> String {
    let length = value.chars().count();
    let hidden = if length < SHORTEST_PARTLY_SHOWN { length } else { length - VISIBLE_CHARS };
    printable(&"****".chars().chain(value.chars().skip(hidden)).collect::<String>())
}

/// Drops surrounding whitespace, a byte order mark and one pair of quotes, which `make`, `.env`
/// files and word processors leave behind.
pub fn tidy(value: &str) -> &str {
    let value = value.trim_start_matches('\u{feff}').trim();
    let unquoted = |&(open, close): &(char, char)| value.strip_prefix(open)?.strip_suffix(close);
    [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')]
        .iter()
        .find_map(unquoted)
        .unwrap_or(value)
        .trim()
}

/// Replaces what would steer a terminal or forge a log line.
pub fn printable(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_shows_four_characters_of_a_long_value_only() {
        assert_eq!(mask("PSabcdefghijXYZW"), "****XYZW");
        assert_eq!(mask("가나다라마바사아자차카타"), "****자차카타");
        assert_eq!(mask("abcdefghijk"), "****");
        assert_eq!(mask(""), "****");
    }

    #[test]
    fn tidying_drops_one_pair_of_quotes() {
        assert_eq!(tidy(" \"key\"\r\n"), "key");
        assert_eq!(tidy("\u{feff}“key”"), "key");
        assert_eq!(tidy("' key '"), "key");
        assert_eq!(tidy("\"\"key\"\""), "\"key\"");
        assert_eq!(tidy("\"key'"), "\"key'");
        assert_eq!(tidy("\""), "\"");
    }

    #[test]
    fn escapes_do_not_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}"), "a [2J b ");
    }
}
