//! One row that is damaged or locked, among sound ones.

use idgen::model::{Revision, Tag};
use idgen::store::{Position, Store};

use crate::common::*;
use crate::services::Database;

pub async fn a_damaged_row_spoils_no_page(database: &Database) {
    let store = init(database).await;
    database.sql(
        r#"INSERT INTO IdGen VALUES ('a', 1, 1), ('b', 2, 0), ('c', 3, 1), ('d', 4, 1), ('e', 5, 1);
           INSERT INTO idgen_tag VALUES ('a', 0, 1, '{}'), ('b', 0, 2, '{}'),
               ('c', 0, 3, '{"colour": "secret"}'), ('d', 0, 4, '{"max": "secret"}'),
               ('e', 0, 5, '{}')"#,
    );
    let all = tags(&["a", "b", "c", "d", "e"]);
    assert_eq!(store.names(&Position::Offset(0), 9).await.unwrap(), all);
    let (names, rows): (Vec<_>, Vec<_>) = store
        .scan(&Position::Offset(0), 9)
        .await
        .unwrap()
        .into_iter()
        .unzip();
    assert_eq!(names, all);
    assert_eq!([0, 4].map(|at| rows[at].as_ref().unwrap().max_id), [1, 5]);
    let causes = [(1, "damaged"), (2, "a newer idgen"), (3, "damaged")];
    for (at, cause) in causes {
        assert!(!refused(rows[at].clone(), &[cause]).contains("secret"));
    }
    let changed = store.changed(Revision(0), 9).await.unwrap();
    let revisions: Vec<_> = changed.iter().map(|change| change.revision.0).collect();
    assert_eq!(revisions, [1, 2, 3, 4, 5]);
    assert_eq!(
        Vec::from_iter(changed.into_iter().map(|change| change.row)),
        rows
    );
}

pub async fn a_damaged_row_can_be_raised_and_stays_damaged(database: &Database) {
    let store = init(database).await;
    database.sql("INSERT INTO IdGen VALUES ('high', 900, 0), ('low', 5, 0), ('negative', -1, 1)");
    for name in ["high", "low", "negative"] {
        store.raise_damaged(&Tag::stored(name), 100).await.unwrap();
    }
    assert_eq!(
        database.sql("SELECT max_id, step FROM IdGen ORDER BY tag"),
        [["900", "0"], ["100", "0"], ["-1", "1"]]
    );
    refused(
        store.raise_damaged(&Tag::stored("absent"), 100).await,
        &["no row"],
    );
}

#[cfg(feature = "services")]
pub async fn locked_rows_are_named_until_they_are_free(database: &Database) {
    let store = init(database).await;
    let locked = |names: &[&str]| Err(idgen::store::StoreError::Locked(tags(names)));
    lease(&store, &["a", "b", "c", "d"], 1).await.unwrap();
    database.sql("INSERT INTO idgen_tag VALUES ('d', 0, 0, '{}')");
    let other = database.session();
    other.sql(
        "BEGIN; UPDATE IdGen SET max_id = 50 WHERE tag = 'b';
         INSERT INTO IdGen VALUES ('new', 70, 1);
         UPDATE idgen_tag SET floor = 1 WHERE tag = 'd'",
    );
    assert_eq!(lease(&store, &["a", "c"], 1).await.unwrap(), [2, 2]);
    assert_eq!(lease(&store, &["a", "b", "c"], 1).await, locked(&["b"]));
    let all = ["a", "c", "d", "m", "new", "o"];
    assert_eq!(lease(&store, &all, 1).await, locked(&["d", "new"]));
    assert_eq!(
        lease(&store, &["a", "c", "m", "o"], 1).await.unwrap(),
        [3, 3, 1, 1]
    );

    // After a pause the store looks at the row again.
    pause().await;
    pause().await;
    assert_eq!(lease(&store, &["b"], 1).await, locked(&["b"]));
    other.sql("COMMIT");
    pause().await;
    pause().await;
    assert_eq!(
        lease(&store, &["b", "d", "new"], 1).await.unwrap(),
        [51, 2, 71]
    );
}
