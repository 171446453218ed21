//! Any input to a real node gives well-formed replies, one for each command, and no panic. The
//! node's own assertions stop it if an ID fails to increase.

#![no_main]

mod node;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    node::check_replies(data);
});
