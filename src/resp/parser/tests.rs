use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use redis_protocol::resp2::{decode, encode};

use super::*;

type Words = Vec<Vec<u8>>;

fn parse(input: &[u8], limits: Limits) -> Result<Option<(Words, usize)>, ProtocolError> {
    let mut parser = Parser::default();
    Ok(parser
        .parse(input, limits)?
        .map(|request| (request.from(0).map(Vec::from).collect(), request.size())))
}

fn frame(words: &Words) -> OwnedFrame {
    OwnedFrame::Array(words.iter().cloned().map(OwnedFrame::BulkString).collect())
}

fn encoded(words: &Words) -> Vec<u8> {
    let mut bytes = vec![0; frame(words).encode_len(false)];
    encode::encode(&mut bytes, &frame(words), false).unwrap();
    bytes
}

/// Text made mostly of what means something to the parser.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        "*",
        "$",
        "\r\n",
        "\r\n",
        "\n",
        "0",
        "1",
        "2",
        "-",
        "ab",
        " ",
        "\"",
        "'",
        "\\",
        "*1\r\n$2\r\n",
    ];
    vec(prop::sample::select(pieces.to_vec()), 0..14)
        .prop_map(|pieces| pieces.concat().into_bytes())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_request_split_at_any_byte_reads_as_the_reference_decoder_reads_it(
        words in vec(vec(any::<u8>(), 0..120), 1..13),
        following in noise(),
    ) {
        let bytes = encoded(&words);
        for split in 0..bytes.len() {
            prop_assert_eq!(parse(&bytes[..split], Limits::Authenticated), Ok(None));
        }
        let input = [bytes, following].concat();
        let (ours, length) = parse(&input, Limits::Authenticated).unwrap().unwrap();
        prop_assert_eq!(Some((frame(&ours), length)), decode::decode(&input).unwrap());
    }

    #[test]
    fn more_input_never_changes_an_outcome(inputs in vec(noise(), 30)) {
        for input in inputs {
            let outcomes =
                (0..=input.len()).map(|split| parse(&input[..split], Limits::Authenticated));
            for outcome in outcomes.skip_while(|outcome| *outcome == Ok(None)) {
                prop_assert_eq!(outcome, parse(&input, Limits::Authenticated));
            }
        }
    }

    #[test]
    fn similar_requests_are_those_that_parse_to_the_same_but_for_one_argument(
        rest in vec(noise(), 0..2),
        arguments in vec(vec(any::<u8>(), 0..120), 1..6),
        following in noise(),
        cut in 0..20_usize,
    ) {
        let words = |argument: &[u8]| [vec![b"ab".to_vec(), argument.to_vec()], rest.clone()].concat();
        let requests: Vec<_> = arguments.iter().map(|argument| encoded(&words(argument))).collect();
        let mut input = [requests.concat(), following].concat();
        input.truncate(requests[0].len().max(input.len().saturating_sub(cut)));

        let (mut expected, mut at) = (Vec::new(), requests[0].len());
        while let Ok(Some((next, size))) = parse(&input[at..], Limits::Authenticated)
            && input[at] == b'*'
            && next.get(1).is_some_and(|argument| next == words(argument))
        {
            expected.push((next[1].clone(), size));
            at += size;
        }
        let mut parser = Parser::default();
        let first = parser.parse(&input, Limits::Authenticated).unwrap().unwrap();
        let found = first.similar().unwrap().map(|(argument, size)| (argument.to_vec(), size));
        prop_assert_eq!(found.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn repeats_are_counted_exactly(
        unit in vec(0..3_u8, 1..5),
        count in 1..200_usize,
        tail in vec(0..3_u8, 0..9),
        most in 1..300_usize,
    ) {
        let input = [unit.repeat(count), tail].concat();
        let expected = input.chunks(unit.len()).take_while(|chunk| *chunk == unit).count();
        prop_assert_eq!(repeats(&input, unit.len(), most), expected.min(most));
    }
}

#[test]
fn an_inline_request_is_split_as_redis_splits_it() {
    let cases: [(&[u8], &[&[u8]]); 5] = [
        (b"\r\n", &[]),
        (b"INCR  t\n", &[b"INCR", b"t"]),
        (b" a\t\"b c\\x41\\n\\\"\" ''\r\n", &[b"a", b"b cA\n\"", b""]),
        (b"'it\\'s' 'a\\n'\n", &[b"it's", b"a\\n"]),
        (b"a\"b c\"\n", &[b"ab c"]),
    ];
    for (line, words) in cases {
        let words = words.iter().map(|word| word.to_vec()).collect();
        assert_eq!(
            parse(line, Limits::Authenticated),
            Ok(Some((words, line.len())))
        );
    }
    for line in [&b"\"a\n"[..], b"'a\n", b"\"a\"b\n"] {
        assert_eq!(
            parse(line, Limits::Authenticated),
            Err(ProtocolError::Quotes)
        );
    }
}

#[test]
fn a_request_at_each_limit_is_read_and_one_past_it_is_refused() {
    for limits in [Limits::Authenticated, Limits::Unauthenticated] {
        let longest = limits.bytes() - "*1\r\n$12345\r\n\r\n".len();
        for excess in [0, 1] {
            let count = limits.arguments() + excess;
            for request in [
                encoded(&vec![vec![b'x'; longest + excess]]),
                encoded(&vec![vec![]; count]),
                format!("{}\n", "x".repeat(limits.bytes() - 1 + excess)).into_bytes(),
                format!("{}\n", "x ".repeat(count)).into_bytes(),
            ] {
                let length = parse(&request, limits).ok().map(|parsed| parsed.unwrap().1);
                assert_eq!(length, (excess == 0).then_some(request.len()));
            }
        }
    }
}

#[test]
fn an_inline_request_has_no_similar_ones() {
    let mut parser = Parser::default();
    let first = parser.parse(b"a b\na c\n", Limits::Authenticated);
    assert!(first.unwrap().unwrap().similar().is_none());
}

#[test]
fn nesting_is_refused_at_once() {
    assert_eq!(
        parse(&b"*1\r\n".repeat(100_000), Limits::Authenticated),
        Err(ProtocolError::NotBulk(b'*'))
    );
}
