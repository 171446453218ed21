//! Splits a command typed on one line into words, with Redis's quoting.

use std::ops::Range;

/// Appends the words to `words`, and where each lies to `spans`. `None` if a quote is unbalanced.
pub fn split(mut line: &[u8], words: &mut Vec<u8>, spans: &mut Vec<Range<usize>>) -> Option<()> {
    loop {
        line = &line[line.iter().take_while(|&&byte| is_space(byte)).count()..];
        if line.is_empty() {
            return Some(());
        }
        let start = words.len();
        let plain = line
            .iter()
            .take_while(|byte| !b" \t\r\"'".contains(byte))
            .count();
        words.extend_from_slice(&line[..plain]);
        line = match &line[plain..] {
            [quote @ (b'"' | b'\''), rest @ ..] => unquote(rest, *quote, words)?,
            rest => rest,
        };
        spans.push(start..words.len());
    }
}

/// Returns what follows the closing quote, which must end the word.
fn unquote<'a>(mut text: &'a [u8], quote: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, rest) = match (quote, text) {
            (_, [end, rest @ ..]) if *end == quote => {
                return rest
                    .first()
                    .is_none_or(|&next| is_space(next))
                    .then_some(rest);
            }
            (b'"', [b'\\', b'x', high, low, rest @ ..]) if hex(*high).and(hex(*low)).is_some() => {
                (hex(*high)? << 4 | hex(*low)?, rest)
            }
            (b'"', [b'\\', escape, rest @ ..]) => (unescape(*escape), rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) => (*byte, rest),
            (_, []) => return None,
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}
