//! What became of each counter.

use std::fmt;

use tracing::error;

/// A Redis key can be megabytes long.
const SHOWN_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub created: u64,
    pub raised: u64,
    pub unchanged: u64,
    pub skipped: u64,
    pub refused: u64,
}

impl Summary {
    pub fn total(&self) -> u64 {
        self.created + self.raised + self.unchanged + self.skipped + self.refused
    }

    pub(super) fn refuse(&mut self, name: &[u8], why: impl fmt::Display) {
        self.refused += 1;
        name_refusal(name, why);
    }
}

pub(super) fn name_refusal(name: &[u8], why: impl fmt::Display) {
    let shown = &name[..name.len().min(SHOWN_BYTES)];
    match str::from_utf8(shown) {
        Ok(text) => error!("refused {text:?}: {why}"),
        Err(_) => error!("refused \"{}\": {why}", shown.escape_ascii()),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            created,
            raised,
            unchanged,
            skipped,
            refused,
        } = self;
        write!(
            f,
            "{created} created, {raised} raised, {unchanged} unchanged, {skipped} skipped, {refused} refused"
        )
    }
}
