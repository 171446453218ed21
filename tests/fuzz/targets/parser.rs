//! The request parser never panics, ignores how its input is split, and agrees with
//! `redis-protocol`.

#![no_main]

use idgen::resp::{Limits, Parser, ProtocolError, repeats};
use redis_protocol::resp2::encode::encode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};

type Parsed = Result<Option<(Vec<Vec<u8>>, usize)>, ProtocolError>;

fn parse(input: &[u8], limits: Limits) -> Parsed {
    let mut parser = Parser::default();
    Ok(parser
        .parse(input, limits)?
        .map(|request| (request.from(0).map(Vec::from).collect(), request.size())))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [split, input @ ..] = data else { return };
    for limits in [Limits::Authenticated, Limits::Unauthenticated] {
        let (whole, early) = (
            parse(input, limits),
            parse(&input[..input.len().min((*split).into())], limits),
        );
        assert!(early == Ok(None) || early == whole);
        let Ok(Some((words, length))) = whole else {
            continue;
        };
        assert!(length <= limits.bytes() && words.len() <= limits.arguments());
        let copies = input
            .chunks(length)
            .take_while(|chunk| *chunk == &input[..length])
            .count();
        assert_eq!(repeats(input, length, usize::MAX), copies);

        let frame = OwnedFrame::Array(words.iter().cloned().map(OwnedFrame::BulkString).collect());
        let mut encoded = vec![0; frame.encode_len(false)];
        encode(&mut encoded, &frame, false).unwrap();
        if encoded.len() <= limits.bytes() {
            assert_eq!(parse(&encoded, limits), Ok(Some((words, encoded.len()))));
        }
    }
});
