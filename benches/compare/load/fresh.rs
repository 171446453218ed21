//! Keys that no request has had before, written into a batch each time that it is sent.

use std::borrow::Cow;
use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Each stands in a command for a new key of 16 hex digits, and is as long.
const RISING: &[u8] = b"{new_rising_key}";
const RANDOM: &[u8] = b"{new_random_key}";

static SENT: AtomicU64 = AtomicU64::new(0);

/// The places in a request that take new keys.
#[derive(Default)]
pub struct FreshKeys(Vec<usize>);

impl FreshKeys {
    pub fn in_request(request: &[u8]) -> Self {
        let places = memchr::memmem::find_iter(request, b"{new_");
        Self(places.collect())
    }

    pub fn fill<'a>(&self, request: &'a [u8]) -> Cow<'a, [u8]> {
        let mut request = Cow::Borrowed(request);
        for &place in &self.0 {
            let mut key = &mut request.to_mut()[place..place + RISING.len()];
            let count = SENT.fetch_add(1, Relaxed);
            // An odd factor gives each count another key.
            let number = match &*key {
                RANDOM => count.wrapping_mul(0x9e37_79b9_7f4a_7c15),
                _ => u64::MAX << 48 | count,
            };
            write!(key, "{number:016x}").expect("the key fits its place");
        }
        request
    }
}
