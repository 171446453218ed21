//! Judges what the keys of gapless tags were told. It uses nothing of the product.

use std::collections::BTreeMap;

/// Every answer that a key has had.
#[derive(Debug, Default, PartialEq)]
pub struct KeyHistory {
    pub answers: Vec<Answer>,
    /// An operator has skipped past lost commits, whose keys may then seem new.
    pub has_margin: bool,
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub tag: String,
    pub key: String,
    pub id: String,
}

impl KeyHistory {
    pub fn check(&self) -> Result<(), String> {
        let (mut by_id, mut by_key) = (BTreeMap::new(), BTreeMap::new());
        for Answer { tag, key, id } in &self.answers {
            let owner = *by_id.entry((tag, id)).or_insert(key);
            if owner != key {
                return Err(format!("{id} of {tag} has two keys: {owner} and {key}"));
            }
            let first = *by_key.entry((tag, key)).or_insert(id);
            if first != id && !self.has_margin {
                return Err(format!("{key} of {tag} has two IDs: {first} and {id}"));
            }
        }
        Ok(())
    }
}

#[test]
fn the_checker_notices_a_key_or_an_id_with_two_partners() {
    let verdict = |has_margin, pairs: &[(&str, &str)]| {
        let answer = |&(key, id): &(&str, &str)| Answer {
            tag: "t".into(),
            key: key.into(),
            id: id.into(),
        };
        let answers = pairs.iter().map(answer).collect();
        let history = KeyHistory {
            answers,
            has_margin,
        };
        history.check().err().unwrap_or_default()
    };
    assert_eq!(verdict(false, &[("a", "1"), ("b", "2"), ("a", "1")]), "");
    assert!(verdict(false, &[("a", "1"), ("a", "2")]).contains("two IDs"));
    assert!(verdict(true, &[("a", "1"), ("b", "1")]).contains("two keys"));
}
