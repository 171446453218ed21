//! The TOML file. Its plain settings become the flags' defaults, so each is parsed in one place,
//! and a flag or a variable beats it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::Flags;
use super::users::UserSpec;
use crate::model::{LayoutSpec, Site};
use crate::segment::Rule;

/// What a configuration file says.
#[derive(Default)]
pub struct File {
    /// The values of the plain settings, by the name of their flag.
    pub defaults: BTreeMap<String, Vec<String>>,
    pub layouts: BTreeMap<String, LayoutSpec>,
    pub rules: Vec<Rule>,
    pub users: BTreeMap<String, UserSpec>,
}

impl File {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // The parser's own message would quote the line, which may hold a password.
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            anyhow!(
                "line {}: {}",
                before.split(|&byte| byte == b'\n').count(),
                error.message()
            )
        })?;
        let mut file = Self::default();
        for (key, value) in table {
            file.add(&key, value).with_context(|| format!("'{key}'"))?;
        }
        Ok(file)
    }

    fn add(&mut self, key: &str, value: Value) -> anyhow::Result<()> {
        match (key, value) {
            ("tags", rules) => self.rules = typed(rules)?,
            ("layouts", Value::Table(layouts)) => {
                for (name, mut spec) in layouts {
                    // TOML lets a time go without quotes.
                    if let Some(epoch @ Value::Datetime(_)) = spec.get_mut("epoch") {
                        *epoch = word(epoch)?.into();
                    }
                    let spec = typed(spec).with_context(|| format!("layout '{name}'"))?;
                    self.layouts.insert(name, spec);
                }
            }
            ("users", Value::Table(users)) => {
                for (name, section) in users {
                    let spec =
                        UserSpec::parse(section).with_context(|| format!("user '{name}'"))?;
                    self.users.insert(name, spec);
                }
            }
            ("users", _) => bail!("each user is a section of its own, [users.NAME]"),
            ("site", site @ Value::Table(_)) => {
                self.add(key, typed::<Site>(site)?.to_string().into())?
            }
            (_, Value::Array(items)) => {
                self.set(key, items.iter().map(word).collect::<Result<_, _>>()?)?
            }
            (_, value) => self.set(key, vec![word(&value)?])?,
        }
        Ok(())
    }

    /// Tries the values on the flag now, so that an error can name the file.
    fn set(&mut self, key: &str, values: Vec<String>) -> anyhow::Result<()> {
        let flags = Flags::command();
        let Some(flag) = flags
            .get_arguments()
            .find(|flag| flag.get_id() == key && key != "config")
        else {
            bail!(
                "there is no such setting; `idgen --help` lists them, and the file spells them \
                 with underscores"
            );
        };
        if values.len() != 1 && flag.get_value_delimiter().is_none() {
            bail!("this setting takes one value, not a list");
        }
        let probe = flag
            .clone()
            .env(None)
            .action(clap::ArgAction::Set)
            .num_args(1);
        let probe = clap::Command::new("idgen").no_binary_name(true).arg(probe);
        for value in &values {
            let word = format!("--{}={value}", flag.get_long().unwrap_or(key));
            probe
                .clone()
                .try_get_matches_from([word])
                .map_err(|error| anyhow!(super::one_line(&error)))?;
        }
        self.defaults.insert(key.into(), values);
        Ok(())
    }
}

fn word(value: &Value) -> anyhow::Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Datetime(time) => Ok(time.to_string()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Table(_) => {
            bail!("the only sections are [layouts.NAME], [users.NAME] and [[tags]]")
        }
    }
}

pub(super) fn typed<T: DeserializeOwned>(value: Value) -> anyhow::Result<T> {
    value
        .try_into()
        .map_err(|error: toml::de::Error| anyhow!(error.to_string().trim().replace('\n', " ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Catalog;

    const SAMPLE: &str = include_str!("../../conf/idgen.toml");

    #[test]
    fn the_sample_sets_exactly_the_real_defaults() {
        let (mut sample, mut flags) = (File::parse(SAMPLE).unwrap(), Flags::command());
        assert!(sample.layouts.is_empty() && sample.rules.is_empty());
        flags.build();
        for flag in flags.get_arguments() {
            let real: Vec<_> = flag
                .get_default_values()
                .iter()
                .map(|value| value.to_str().unwrap())
                .collect();
            assert_eq!(
                sample
                    .defaults
                    .remove(flag.get_id().as_str())
                    .unwrap_or_default(),
                real,
                "{flag}"
            );
        }
    }

    #[test]
    fn the_samples_examples_work_and_complete_the_list_of_settings() {
        let lines = SAMPLE.lines().map(|line| {
            line.strip_prefix('#')
                .filter(|rest| !rest.starts_with(' '))
                .unwrap_or(line)
        });
        let file = File::parse(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        for flag in Flags::command()
            .get_arguments()
            .filter(|flag| flag.get_id() != "config")
        {
            assert!(
                file.defaults.contains_key(flag.get_id().as_str()),
                "{}",
                flag.get_id()
            );
        }
        let catalog = Catalog::new(&file.layouts, "legacy").unwrap();
        assert_eq!(
            (
                catalog.default_layout().bits(),
                catalog.default_layout().workers()
            ),
            (52, Some(512..=1023))
        );
        file.rules[0].options().validate().unwrap();
    }
}
