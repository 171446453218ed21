//! The keys of gapless tags.

use idgen::model::{Key, KeyRow, Tag};
use idgen::store::sql::SqlStore;
use idgen::store::{Scope, Store, StoreError, TxState};

use crate::common::{init, lease, look, open, refused};
use crate::services::Database;

fn key(tag: &str, key: &str) -> (Tag, Key) {
    (Tag::stored(tag), Key::parse(key.as_bytes()).unwrap())
}

fn row(number: u64) -> KeyRow {
    KeyRow {
        period: "2027".into(),
        number,
        id: format!("F-2027-{number}").into(),
    }
}

fn scope(keys: &[(Tag, Key)]) -> Scope<'_> {
    Scope {
        keys,
        ..Scope::default()
    }
}

/// Gives the keys the numbers from `first` up.
async fn number(store: &SqlStore, keys: &[(Tag, Key)], first: u64) -> Result<TxState, StoreError> {
    let mut edit = |tx: &mut TxState| {
        for (slot, number) in tx.keys.iter_mut().zip(first..) {
            *slot = Some(row(number));
        }
    };
    store.transact(scope(keys), &mut edit).await
}

pub async fn keys_are_kept_byte_for_byte_and_no_two_share_a_number(database: &Database) {
    let store = init(database).await;
    let longest = "é".repeat(127) + "x";
    let texts = ["A", "a", "a ", "á", "'; -- ? \\", "🧾", &longest];
    let mut keys: Vec<_> = texts.iter().map(|text| key("t", text)).collect();
    // These span several statements, by their number and by that of their tags.
    keys.extend((0..1000).map(|index| key("t", &format!("k{index}"))));
    keys.extend((0..1000).map(|index| key(&format!("t{index}"), "a")));
    keys.sort();
    let written = number(&store, &keys, 1).await.unwrap();
    assert_eq!(look(&store, scope(&keys)).await.unwrap().keys, written.keys);

    let page = store.keys(&keys[0].0, "2027", 5, 2).await.unwrap();
    let expected = [(keys[5].1.clone(), row(6)), (keys[6].1.clone(), row(7))];
    assert_eq!(page, expected);
    assert_eq!(store.keys(&keys[0].0, "2028", 0, 9).await.unwrap(), []);

    let rival = [key("t", "rival")];
    refused(number(&store, &rival, 1).await, &["another key"]);
    assert_eq!(look(&store, scope(&rival)).await.unwrap().keys, [None]);
}

pub async fn only_keys_need_their_table(database: &Database) {
    init(database).await;
    database.sql("DROP TABLE idgen_key");
    let store = open(&database.url()).await.unwrap();
    assert_eq!(lease(&store, &["t"], 5).await, Ok(vec![5]));
    let keys = [key("t", "a")];
    refused(number(&store, &keys, 1).await, &["idgen init"]);
    init(database).await;
    number(&store, &keys, 1).await.unwrap();
}
