//! An ID as people paste it: from redis-cli, JSON, source code, a log or a spreadsheet.

use std::borrow::Cow;

use uuid::Uuid;

/// What editors, chat programs and other languages put around a value.
const WRAPPERS: &str = "\"'`“”‘’«»,;.[]{}<>\u{feff}\u{200b}\u{200e}\u{200f}";

/// What people put between groups of three digits.
const SEPARATORS: [char; 6] = [',', '_', ' ', '\'', '\u{a0}', '\u{202f}'];

/// The one number or UUID that `text` holds. If it holds none, or more, the text itself.
pub fn pasted_id(text: &str) -> Cow<'_, str> {
    let value = unwrap(without_label(unwrap(text)));
    if Uuid::try_parse(value).is_ok() {
        return value.into();
    }
    // JavaScript and Java end a long integer with a letter.
    let number = value.strip_suffix(['n', 'L']).unwrap_or(value);
    let groups: Vec<_> = number.split(SEPARATORS).collect();
    let is_grouped = groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if groups.iter().all(|group| is_number(group)) && (groups.len() == 1 || is_grouped) {
        return groups.concat().into();
    }
    text.trim_matches(is_blank).into()
}

fn unwrap(text: &str) -> &str {
    text.trim_matches(|character| is_blank(character) || WRAPPERS.contains(character))
}

/// Removes `2)`, and then `(integer)`, `id=` or `"id":`.
fn without_label(text: &str) -> &str {
    let item = match text.split_once(") ") {
        Some((position, item)) if is_number(position) => item,
        _ => text,
    };
    match item.rsplit_once([')', '=', ':']) {
        Some((label, value)) if !label.contains(char::is_numeric) => value,
        _ => item,
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_surrounds_an_id_is_removed() {
        for text in [
            "\u{feff} 1234567\r",
            "\"1234567\"",
            "(integer) 1234567",
            "12) \"1234567\"",
            " 2) (integer) 1234567",
            "{\"ids\": [\"1234567\"]}",
            "order_id=1234567,",
            "“1234567”.",
            "`1234567n`",
            "1,234,567",
            "1_234_567L;",
            "1\u{202f}234\u{202f}567",
        ] {
            assert_eq!(pasted_id(text), "1234567", "{text}");
        }
        let uuid = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";
        for text in [format!("1) \"{uuid}\""), format!("urn:uuid:{uuid}")] {
            assert_eq!(pasted_id(&text), uuid);
        }
    }

    #[test]
    fn no_id_is_made_up_from_other_text() {
        for text in [
            "",
            "-17",
            "1.5",
            "2.65E+17",
            "17 18",
            "1234,567",
            "10:40:07",
            "a=1 b=2",
            "[\"17\", \"18\"]",
        ] {
            assert_eq!(pasted_id(text), text);
        }
    }
}
