//! Any text as a script, through each script command of a real node, gets one well-formed reply,
//! ends soon, and leaves the next script unharmed.

#![no_main]

mod node;

use std::time::{Duration, Instant};

use idgen::script::Sha;

/// Far above the limit, since the machine may be busy.
const PATIENCE: Duration = Duration::from_secs(2);

fn encode(words: &[&[u8]]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    for word in words {
        bytes.extend(format!("${}\r\n", word.len()).bytes());
        bytes.extend([word, &b"\r\n"[..]].concat());
    }
    bytes
}

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let sha = Sha::of(source);
    let witness = b"return string.format('%d', 4 / 2) .. type(redis.call) .. table.concat(ARGV)";
    let input = [
        encode(&[b"SCRIPT", b"LOAD", source]),
        encode(&[b"EVALSHA", sha.as_bytes(), b"2", b"a", b"b", b"1", b"x"]),
        encode(&[b"EVAL_RO", source, b"1", b"a", b"5"]),
        encode(&[b"EVAL", witness, b"0", b"!"]),
    ];
    let started = Instant::now();
    let sent = node::check_replies(&input.concat());
    assert!(started.elapsed() < PATIENCE);
    assert!(sent.ends_with(b"\r\n2function!\r\n"));
});
