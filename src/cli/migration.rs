//! The flags that `import`, `export` and `raise` share.

use super::output::say;
use crate::migrate::Mode;
use crate::model::Options;

/// A number of IDs to skip. Skipping cannot be undone, so one flag may not use up a tag's 63 bits.
pub fn id_count(text: &str) -> Result<u64, String> {
    const MOST: u64 = Options::MAX_ID / 2;
    match text.parse() {
        Ok(ids @ ..=MOST) => Ok(ids),
        _ => Err(format!("it is a whole number from 0 to {MOST}")),
    }
}

/// The flag `--dry-run`.
#[derive(clap::Args)]
pub struct DryRun {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    pub fn mode(&self) -> Mode {
        if self.dry_run {
            Mode::DryRun
        } else {
            Mode::Write
        }
    }

    /// Heads the output of a run that changed nothing.
    pub fn announce(&self) {
        if self.dry_run {
            say!("dry run: nothing was changed, and a real run would end as follows");
        }
    }
}
