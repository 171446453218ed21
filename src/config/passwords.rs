//! Where clients' passwords come from.

use std::path::PathBuf;

use anyhow::{Context, ensure};

/// The password that was given, and the file that may hold more.
#[derive(Clone, Default)]
pub struct PasswordSource {
    pub given: Option<String>,
    pub file: Option<PathBuf>,
}

impl PasswordSource {
    pub fn is_set(&self) -> bool {
        self.given.is_some() || self.file.is_some()
    }

    /// A source that is set never comes to no password, which would let everybody in.
    pub fn read(&self) -> anyhow::Result<Vec<String>> {
        ensure!(
            self.given.as_deref() != Some(""),
            "the password is empty; set one, or unset IDGEN_PASSWORD"
        );
        let mut passwords = Vec::from_iter(self.given.clone());
        if let Some(path) = &self.file {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let lines = text
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty());
            passwords.extend(lines.map(String::from));
            ensure!(
                !passwords.is_empty(),
                "{} holds no password; write one a line",
                path.display()
            );
        }
        Ok(passwords)
    }
}
