//! Runs Python and JavaScript with the packages that `tests/run` installed.

use std::process::Command;

use crate::support::Outcome;

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/clients");

/// A language in which a client library is tested.
#[derive(Clone, Copy)]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    /// What `source` prints, given `url` in the variable `URL`.
    #[track_caller]
    pub fn run(self, source: &str, url: &str) -> String {
        let (program, flag, folder) = match self {
            // Without `site`, so that no other copy of the client can stand in for the pinned one.
            Self::Python => ("python3", "-S", "python"),
            Self::JavaScript => ("node", "--input-type=module", "node"),
        };
        let mut command = Command::new(program);
        command
            .arg(flag)
            .current_dir(format!("{PACKAGES}/{folder}"))
            .env("URL", url)
            .env_remove("FORCE_COLOR");
        Outcome::of(&mut command, source).success()
    }
}
