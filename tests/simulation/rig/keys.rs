//! Requests with keys, and an audit of what the store has kept of them.

use std::collections::BTreeMap;

use idgen::issue::{Change, Id, Step};
use idgen::model::{DocumentTime, Format, Key, OptionsPatch, TagKind};

use super::{Cluster, Process, tag};
use crate::keys::Answer;

impl Process {
    /// `IDGEN.CREATE name GAPLESS`, with this `FORMAT` if there is one.
    pub async fn create_gapless(&self, name: &str, format: Option<&str>) -> Result<bool, String> {
        let form = format.map_or(TagKind::Plain, |pattern| {
            TagKind::Formatted(Format::new(pattern, "UTC").unwrap().into())
        });
        let given = OptionsPatch {
            gapless: Some(true),
            ..OptionsPatch::default()
        };
        let create = Change::Create(given.for_new_tag(form), Step::Default);
        self.change(name, create).await
    }

    /// `IDGEN.SEG name KEY key`.
    pub async fn number(&self, name: &str, key: &str) -> Result<String, String> {
        self.number_at(name, key, None).await
    }

    /// `IDGEN.SEG name KEY key AT date`.
    pub async fn number_at(
        &self,
        name: &str,
        key: &str,
        date: Option<&str>,
    ) -> Result<String, String> {
        let at = date.map(|date| DocumentTime::parse(date.as_bytes()).unwrap());
        let issuer = self.issuer();
        let send = async { issuer.number(name.as_bytes(), key.as_bytes(), at)?.await };
        let id = match self.request(send).await? {
            Id::Integer(number) => number.to_string(),
            Id::Text(text) => text,
        };
        tracing::info!(process = self.id, "{name} gave {id} to {key}");
        self.cluster.history.lock().keys.answers.push(Answer {
            tag: name.into(),
            key: key.into(),
            id: id.clone(),
        });
        Ok(id)
    }
}

impl Cluster {
    /// Fails unless the store has every key that was answered, and a key for each number that a
    /// gapless counter has passed.
    pub fn audit(&self) {
        let data = self.store.lock().data().clone();
        for answer in &self.history.lock().keys.answers {
            let key = (tag(&answer.tag), Key::parse(answer.key.as_bytes()).unwrap());
            let stored = data.keys.get(&key).map(|row| row.id.as_str());
            assert_eq!(stored, Some(answer.id.as_str()), "{answer:?} was lost");
        }
        let mut numbers = BTreeMap::<_, Vec<_>>::new();
        for ((owner, _), row) in &data.keys {
            let counter = match &data.rows[owner].options.form {
                TagKind::Formatted(_) => {
                    let of_tag = owner.period(&Default::default());
                    format!("{of_tag}{}", row.period)
                }
                _ => owner.to_string(),
            };
            numbers.entry(counter).or_default().push(row.number);
        }
        for (name, row) in data.rows.iter().filter(|(_, row)| row.options.gapless) {
            let mut numbers = numbers.remove(name.as_str()).unwrap_or_default();
            numbers.sort();
            let expected = Vec::from_iter(row.floor + 1..=row.max_id);
            assert_eq!(numbers, expected, "{name:?} has a gap");
        }
        assert_eq!(numbers, BTreeMap::new(), "some keys have no counter");
    }
}
