//! The `[users.NAME]` sections, and where all passwords come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use toml::Value;

use super::File;
use super::file::typed;
use super::passwords::PasswordSource;
use crate::access::{Account, Accounts, Right, TagPattern, User};

/// What the file says of one user.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserSpec {
    password: Option<String>,
    password_file: Option<PathBuf>,
    tags: Vec<TagPattern>,
    rights: Vec<Right>,
}

/// The shared passwords and the users, as the settings name them.
#[derive(Clone)]
pub struct AccountSource {
    pub(super) shared: PasswordSource,
    pub(super) users: BTreeMap<String, UserSpec>,
    pub(super) config_file: Option<PathBuf>,
}

impl UserSpec {
    /// The parser's own messages would quote a value, which may be a password.
    pub fn parse(section: Value) -> anyhow::Result<Self> {
        ensure!(
            section.is_table(),
            "a user is a section [users.NAME], with password_file, tags and rights"
        );
        if section.get("password").is_some_and(|value| !value.is_str()) {
            bail!("a password is text in quotes; put several in a password_file");
        }
        let spec: Self = typed(section)?;
        ensure!(
            spec.password.is_some() || spec.password_file.is_some(),
            "it needs a password_file, or a password"
        );
        ensure!(
            spec.password.as_deref() != Some(""),
            "the password is empty; set one"
        );
        Ok(spec)
    }

    fn account(&self, name: &str) -> anyhow::Result<Account> {
        let source = PasswordSource {
            given: self.password.clone(),
            file: self.password_file.clone(),
        };
        Ok(Account {
            user: User::new(name, self.tags.clone(), &self.rights),
            passwords: source.read()?,
        })
    }
}

impl AccountSource {
    pub fn is_set(&self) -> bool {
        self.shared.is_set() || !self.users.is_empty()
    }

    /// Reads the files of passwords.
    pub fn read(&self) -> anyhow::Result<Accounts> {
        let mut accounts = Vec::new();
        for (name, spec) in &self.users {
            let account = spec.account(name);
            accounts.push(account.with_context(|| format!("user '{name}'"))?);
        }
        Ok(Accounts::new(&self.shared.read()?, accounts)?)
    }

    /// Reads the users from the configuration file again.
    pub fn reread_users(&mut self) -> anyhow::Result<()> {
        if let Some(path) = &self.config_file {
            self.users = File::read(path)?.users;
        }
        Ok(())
    }
}
