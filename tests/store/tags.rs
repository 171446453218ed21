//! The contract of a `Store`.

use std::sync::Arc;

use futures_util::future::join_all;
use idgen::model::{Format, Options, Revision, Scramble, Tag, TagKind, TagRow, Token};
use idgen::store::{Position, RowOrDamage, Scope, Store, StoreMeta, TxState};

use crate::common::*;
use crate::services::Database;

pub async fn every_part_of_a_row_is_kept(database: &Database) {
    let store = init(database).await;
    let with_form = |form| {
        TagRow::new(Options {
            form,
            ..Options::default()
        })
    };
    let limits = Options {
        start: 5,
        step: Options::MAX_STEP,
        max: 99,
        strict: true,
        ..Options::default()
    };
    let rows = vec![
        Some(TagRow::new(Options {
            step: 7,
            ..Options::default()
        })),
        Some(TagRow {
            max_id: Options::MAX_ID,
            floor: Options::MAX_ID,
            revision: Revision(3),
            options: limits,
        }),
        Some(with_form(TagKind::Scrambled(Arc::new(
            Scramble::new(8, [7; 16]).unwrap(),
        )))),
        Some(with_form(TagKind::Formatted(Arc::new(
            Format::new("Ö'-{n:6}", "UTC").unwrap(),
        )))),
        None,
    ];
    let tags = tags(&["a", "b", "c", "d", "e"]);
    let written = store
        .transact(scope(&tags), &mut |tx| tx.rows = rows.clone())
        .await
        .unwrap();
    assert_eq!(written.rows, rows);
    assert_eq!(
        look(&open(&database.url()).await.unwrap(), scope(&tags))
            .await
            .unwrap(),
        written
    );
    let shuffled = [3, 4, 0, 3];
    assert_eq!(
        store
            .read(&shuffled.map(|at| tags[at].clone()))
            .await
            .unwrap(),
        shuffled.map(|at| rows[at].clone())
    );
    assert_eq!(store.read(&[]).await.unwrap(), []);
    assert_eq!(
        database.sql("SELECT tag FROM idgen_tag ORDER BY tag"),
        [["b"], ["c"], ["d"]]
    );

    let swapped = store
        .transact(scope(&tags), &mut |tx| tx.rows[..4].reverse())
        .await
        .unwrap();
    assert_eq!(store.read(&tags).await.unwrap(), swapped.rows);
}

pub async fn tags_are_text_and_compare_byte_for_byte(database: &Database) {
    let store = init(database).await;
    let long = "é".repeat(64);
    let names = [
        "order",
        "ORDER",
        "order ",
        "örder",
        "😀",
        "'); DROP TABLE IdGen; --",
        "?",
        "$1",
        "\\",
        "%",
        "1",
        "1.0",
        &long,
    ];
    for (count, name) in (1..).zip(names) {
        assert_eq!(
            lease(&store, &[name], count).await.unwrap(),
            [count],
            "{name}"
        );
    }
    lease(&store, &names, 100).await.unwrap();
    for (count, name) in (101..).zip(names) {
        assert_eq!(max_id(&store, name).await, Some(count), "{name}");
    }
}

pub async fn a_batch_spans_many_statements(database: &Database) {
    let store = init(database).await;
    let tags = tags(
        &(0..8192)
            .map(|number| format!("tag{number}"))
            .collect::<Vec<_>>(),
    );
    for (round, tags) in [(1, &tags[1000..]), (2, &tags[..])] {
        let mut edit = |tx: &mut TxState| {
            (1..)
                .zip(&mut tx.rows)
                .for_each(|(at, slot)| row(slot).raise(round * 10_000 + at));
        };
        let tx = store.transact(scope(tags), &mut edit).await.unwrap();
        assert!(store.read(tags).await.unwrap() == tx.rows);
    }
    assert_eq!(store.count().await.unwrap(), 8192);
}

pub async fn a_large_batch_finds_every_floor_however_few_tags_have_one(database: &Database) {
    let store = init(database).await;
    let tags = tags(&Vec::from_iter((0..1000).map(|n| format!("tag{n}"))));
    for with_floor in [1, 100, 101, 102] {
        let mut edit = |tx: &mut TxState| {
            for (at, slot) in tx.rows.iter_mut().enumerate() {
                row(slot).raise(if at < with_floor { 5 } else { 0 });
            }
        };
        let tx = store.transact(scope(&tags), &mut edit).await.unwrap();
        assert!(store.read(&tags).await.unwrap() == tx.rows);
        assert!(look(&store, scope(&tags)).await.unwrap().rows == tx.rows);
    }
}

/// The tags are new, so the first leases race to create them.
pub async fn rival_leases_never_overlap(database: &Database) {
    let stores = [
        init(database).await,
        init(database).await,
        init(database).await,
    ];
    let leases = stores.iter().chain(&stores).map(async |store| {
        let mut ends = Vec::new();
        for _ in 0..10 {
            let both = lease(store, &["a", "b"], 1).await.unwrap();
            assert_eq!(both[0], both[1]);
            ends.push(both[0]);
        }
        ends
    });
    let mut ends = join_all(leases).await.concat();
    ends.sort();
    assert_eq!(ends, Vec::from_iter(1..=60));
}

/// The first transaction changes only the side row and the header, and not the row that it locks.
pub async fn a_transaction_sees_what_it_waited_for(database: &Database) {
    let (one, other) = (init(database).await, init(database).await);
    lease(&one, &["a"], 10).await.unwrap();
    let held = Held::start(&one, "a", |tx| {
        row(&mut tx.rows[0]).raise(5);
        tx.meta.sealed = true;
    });
    let held = held.await;
    let waiter = tokio::spawn(async move { look(&other, scope(&tags(&["a"]))).await });
    assert_eq!(
        one.read(&tags(&["a"])).await.unwrap()[0]
            .as_ref()
            .unwrap()
            .floor,
        0
    );
    pause().await;
    assert!(!waiter.is_finished());
    let written = held.finish().await.unwrap();
    assert_eq!(waiter.await.unwrap().unwrap(), written);
}

pub async fn the_header_changes_one_transaction_at_a_time(database: &Database) {
    let stores = [init(database).await, init(database).await];
    assert_eq!(
        look(&stores[0], Scope::default()).await.unwrap().meta,
        StoreMeta::default()
    );
    let changes = stores.iter().cycle().take(20).map(async |store| {
        let mut edit = |tx: &mut TxState| {
            tx.meta.revision.0 += 1;
            tx.meta.margin += 1 << 40;
        };
        store
            .transact(
                Scope {
                    lock_meta: true,
                    ..Scope::default()
                },
                &mut edit,
            )
            .await
            .unwrap();
    });
    join_all(changes).await;
    let meta = look(&stores[0], Scope::default()).await.unwrap().meta;
    assert_eq!(
        meta,
        StoreMeta {
            revision: Revision(20),
            margin: 20 << 40,
            sealed: false,
            ..StoreMeta::default()
        }
    );
}

pub async fn a_commit_number_belongs_to_its_node(database: &Database) {
    let store = init(database).await;
    let [one, other] = [(); 2].map(|()| Scope {
        node: Some(Token::random(&mut rand::rng())),
        ..Scope::default()
    });
    join_all((0..4).map(async |_| {
        store
            .transact(one, &mut |tx| tx.commit_number += 1)
            .await
            .unwrap()
    }))
    .await;
    assert_eq!(look(&store, one).await.unwrap().commit_number, 4);
    assert_eq!(look(&store, other).await.unwrap().commit_number, 0);
    store
        .transact(other, &mut |tx| tx.commit_number = 9)
        .await
        .unwrap();
    store
        .transact(one, &mut |tx| tx.commit_number = 0)
        .await
        .unwrap();
    assert_eq!(database.sql("SELECT commits FROM idgen_node"), [["9"]]);
}

pub async fn scans_and_changes_come_in_pages(database: &Database) {
    let store = init(database).await;
    let all = tags(&["\x1fperiod", " ", "B", "a", "c", "é"]);
    let mut edit = |tx: &mut TxState| {
        tx.rows
            .iter_mut()
            .zip([0, 4, 0, 3, 1, 2])
            .for_each(|(slot, revision)| row(slot).revision = Revision(revision));
    };
    let rows = store.transact(scope(&all), &mut edit).await.unwrap().rows;
    let at = |places: &[usize]| -> Vec<(Tag, RowOrDamage)> {
        places
            .iter()
            .map(|&at| (all[at].clone(), Ok(rows[at].clone().unwrap())))
            .collect()
    };
    let changed = async |after, limit| -> Vec<_> {
        let changes = store.changed(Revision(after), limit).await.unwrap();
        changes
            .into_iter()
            .map(|change| (change.tag, change.row))
            .collect()
    };
    assert_eq!(store.count().await.unwrap(), 5);
    assert_eq!(
        store.scan(&Position::Offset(0), usize::MAX).await.unwrap(),
        at(&[0, 1, 2, 3, 4, 5])
    );
    assert_eq!(
        store.scan(&Position::Offset(2), 2).await.unwrap(),
        at(&[2, 3])
    );
    assert_eq!(
        store.scan(&Position::Offset(u64::MAX), 2).await.unwrap(),
        []
    );
    assert_eq!(
        store
            .scan(&Position::After(all[3].clone()), 9)
            .await
            .unwrap(),
        at(&[4, 5])
    );
    assert_eq!(changed(0, 3).await, at(&[4, 5, 3]));
    assert_eq!(changed(3, 3).await, at(&[1]));

    // A counter that was deleted by hand neither shortens a page nor lends its stamp to a new one.
    database.sql("DELETE FROM IdGen WHERE tag = 'c'");
    assert_eq!(changed(0, 2).await, at(&[5, 3]));
    lease(&store, &["c"], 1).await.unwrap();
    assert_eq!(changed(0, 1).await, at(&[5]));
}

pub async fn a_damaged_row_is_refused_by_name(database: &Database) {
    let store = init(database).await;
    database.sql(
        r#"INSERT INTO IdGen VALUES ('negative', -1, 1), ('stepless', 1, 0), ('json', 1, 1),
               ('start', 1, 1), ('floor', 1, 1);
           INSERT INTO idgen_tag VALUES ('json', 0, 0, '{"max": "secret"}'),
               ('start', 0, 0, '{"start": 0}'),
               ('floor', -1, 0, '{}')"#,
    );
    for name in ["negative", "stepless", "json", "start", "floor"] {
        let quoted = format!("{name:?}");
        assert!(
            !refused(
                lease(&store, &["sound", name], 1).await,
                &[&quoted, "damaged"]
            )
            .contains("secret")
        );
        refused(store.read(&tags(&[name])).await, &[&quoted, "damaged"]);
    }
    assert_eq!(lease(&store, &["sound"], 1).await.unwrap(), [1]);
    refused(
        lease(&store, &["sound"], Options::MAX_ID).await,
        &["\"sound\"", "overflow"],
    );
}

/// Drops a lease at each point at which it waits. A connection that went on being used with its
/// transaction open would lose a later lease, or commit half of this one.
pub async fn a_cancelled_transaction_leaves_nothing_behind(database: &Database) {
    let (store, witness) = (init(database).await, init(database).await);
    for waits in 1.. {
        let mut cancelled = Box::pin(lease(&store, &["a", "b"], 1));
        let mut polls = 0..waits;
        let outcome = std::future::poll_fn(|context| match polls.next() {
            Some(_) => cancelled.as_mut().poll(context).map(Some),
            None => std::task::Poll::Ready(None),
        });
        let finished = outcome.await.is_some();
        drop(cancelled);
        let ends = lease(&store, &["a", "b"], 1).await.unwrap();
        assert_eq!(ends[0], ends[1]);
        assert_eq!(max_id(&witness, "a").await, Some(ends[0]));
        if finished {
            break;
        }
    }
}
