//! The benchmark's figures count only if its scanner would notice a wrong reply.

mod scan;

use scan::{Scanner, Token, whole_value};

/// How many of `token` are in `bytes`, when they arrive in two reads.
fn count(token: &Token, bytes: &str, cut: usize) -> anyhow::Result<usize> {
    let mut scanner = Scanner::new(1, 1);
    let mut first = &bytes.as_bytes()[..cut];
    let found = scanner.scan(token, usize::MAX, &mut first)?;
    let mut second = &bytes.as_bytes()[cut - first.len()..];
    Ok(found + scanner.scan(token, usize::MAX, &mut second)?)
}

fn integers(ids: impl Iterator<Item = u64>) -> String {
    ids.map(|id| format!(":{id}\r\n")).collect()
}

fn http(status: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\n\r\n{body}")
}

#[test]
fn counts_right_replies_wherever_a_read_ends() {
    let widths =
        integers((1..13).flat_map(|digits| 10_u64.pow(digits) - 4..10_u64.pow(digits) + 4));
    let responses = http("200 OK", "8,9") + &http("200 OK", r#"{"ids":["10","11"]}"#);
    let cases = [
        (Token::Http(0, 2), responses.as_str(), 2),
        (Token::Rising(0), widths.as_str(), 96),
        (
            Token::RisingText(0),
            "$1\r\n9\r\n$2\r\n10\r\n$2\r\n11\r\n",
            3,
        ),
        (
            Token::Kind(b'*'),
            "*2\r\n$4\r\n-a\r\n\r\n%1\r\n+b\r\n_\r\n*0\r\n",
            2,
        ),
        (Token::Exactly(b"+OK\r\n"[..].into()), "+OK\r\n+OK\r\n", 2),
    ];
    for (token, bytes, expected) in cases {
        for cut in 0..=bytes.len() {
            assert_eq!(
                count(&token, bytes, cut).unwrap(),
                expected,
                "{bytes:?} cut at {cut}"
            );
        }
    }
}

#[test]
fn refuses_a_wrong_reply_wherever_a_read_ends() {
    let among_ids = |wrong: &str| integers(100..110) + wrong + &integers(200..210);
    let wrong_ids = [
        ":109\r\n",
        ":105\r\n",
        ":99\r\n",
        ":-150\r\n",
        ":15;\r\n",
        "+150\r\n",
        "-ERR\r\n",
    ];
    let others = [
        (Token::Http(0, 1), &*http("200 OK", "7").repeat(2)),
        (Token::Http(0, 3), &http("200 OK", "7,8")),
        (Token::Http(0, 1), &http("503 Service Unavailable", "503")),
        (Token::RisingText(0), "$2\r\n10\r\n$2\r\n10\r\n"),
        (Token::RisingText(0), "$2\r\n10\r\n$1\r\n9\r\n"),
        (Token::Kind(b'$'), "$-1\r\n"),
        (Token::Kind(b'$'), "$1\r\nab\r\n"),
        (Token::Kind(b'*'), "*2\r\n:1\r\n-ERR\r\n"),
        (Token::Exactly(b"*2\r\n"[..].into()), "*3\r\n"),
    ];
    let cases = wrong_ids.map(|wrong| (Token::Rising(0), among_ids(wrong)));
    for (token, bytes) in cases
        .into_iter()
        .chain(others.map(|(token, bytes)| (token, bytes.into())))
    {
        for cut in 0..=bytes.len() {
            assert!(
                count(&token, &bytes, cut).is_err(),
                "{bytes:?} cut at {cut}"
            );
        }
    }
    assert!(whole_value(b"-ERR no\r\n").is_err());
}
