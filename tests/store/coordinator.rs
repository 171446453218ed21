//! The contract of a `Coordinator`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use idgen::store::{Coordinator, Entry, ServerId};

use crate::common::{init, pause};
use crate::services::{Database, Etcd};

pub const MINUTE: Duration = Duration::from_secs(60);

pub trait Subject {
    async fn connect(&self) -> Arc<dyn Coordinator>;
}

impl Subject for Database {
    async fn connect(&self) -> Arc<dyn Coordinator> {
        init(self).await
    }
}

impl Subject for Etcd {
    async fn connect(&self) -> Arc<dyn Coordinator> {
        idgen::store::etcd::connect(&self.url("idgen").parse().unwrap()).unwrap()
    }
}

pub async fn keys(coordinator: &dyn Coordinator, prefix: &str) -> Vec<String> {
    coordinator
        .list(prefix)
        .await
        .unwrap()
        .entries
        .into_iter()
        .map(|entry| entry.key)
        .collect()
}

pub async fn a_swap_compares_the_whole_value(subject: &impl Subject) {
    let coordinator = subject.connect().await;
    let server = coordinator.list("").await.unwrap().server;
    let swap = async |old, new| {
        coordinator
            .swap(&server.clone().into(), "key", old, new)
            .await
            .unwrap()
    };
    assert!(!swap(Some(""), "x").await);
    assert!(swap(None, "").await);
    assert!(!swap(None, "x").await);
    assert!(swap(Some(""), "vö'😀").await);
    for near in ["Vö'😀", "vo'😀", "vö'😀 ", "vö'😁", "vö'"] {
        assert!(!swap(Some(near), "x").await, "{near}");
    }
    assert!(swap(Some("vö'😀"), "vö'😀").await);
    let another = ServerId("another".into());
    assert!(
        !coordinator
            .swap(&another.clone().into(), "key", Some("vö'😀"), "x")
            .await
            .unwrap()
    );
    assert!(
        !coordinator
            .swap(&another.clone().into(), "new", None, "x")
            .await
            .unwrap()
    );

    let listing = subject.connect().await.list("").await.unwrap();
    assert_eq!(listing.server, server);
    assert_eq!(
        listing.entries,
        [Entry {
            key: "key".into(),
            value: "vö'😀".into(),
            expires_in: None
        }]
    );
}

pub async fn one_of_many_rival_swaps_wins(subject: &impl Subject) {
    let rivals = [
        subject.connect().await,
        subject.connect().await,
        subject.connect().await,
    ];
    let server = rivals[0].list("").await.unwrap().server;
    let mut old = None;
    for round in 0..5 {
        let values: Vec<_> = (0..6).map(|rival| format!("{round}.{rival}")).collect();
        let guard = server.clone().into();
        let swaps = rivals
            .iter()
            .cycle()
            .zip(&values)
            .map(|(rival, new)| rival.swap(&guard, "key", old.as_deref(), new));
        let won = join_all(swaps).await.into_iter().map(Result::unwrap);
        let winners: Vec<_> = values
            .iter()
            .zip(won)
            .filter_map(|(value, won)| won.then_some(value))
            .collect();
        let stored = rivals[0].list("key").await.unwrap().entries.remove(0).value;
        assert_eq!(winners, [&stored]);
        old = Some(stored);
    }
}

pub async fn a_listing_is_sorted_and_keeps_to_its_prefix(subject: &impl Subject) {
    let coordinator = subject.connect().await;
    let long = "z".repeat(255);
    for key in ["n/b", "n/a ", "n/B", "n/a", "N/a", "n0", "n", "n_%", &long] {
        coordinator
            .put(key, &"v".repeat(70_000), MINUTE)
            .await
            .unwrap();
    }
    assert_eq!(
        keys(&*coordinator, "n/").await,
        ["n/B", "n/a", "n/a ", "n/b"]
    );
    assert_eq!(keys(&*coordinator, "n_").await, ["n_%"]);
    assert_eq!(keys(&*coordinator, "z").await, [long]);
    assert_eq!(keys(&*coordinator, "").await.len(), 9);
    assert_eq!(
        coordinator.list("n0").await.unwrap().entries[0].value.len(),
        70_000
    );
}

pub async fn an_entry_expires_or_is_removed(subject: &impl Subject) {
    let coordinator = subject.connect().await;
    for (key, ttl) in [
        ("brief", MINUTE),
        ("kept", MINUTE / 60),
        ("removed", MINUTE),
    ] {
        coordinator.put(key, "old", ttl).await.unwrap();
    }
    let server = coordinator.list("").await.unwrap().server;
    for (key, ttl) in [
        ("kept", 10 * MINUTE),
        ("brief", MINUTE / 600),
        ("removed", Duration::ZERO),
        ("never", Duration::ZERO),
    ] {
        coordinator.put(key, "new", ttl).await.unwrap();
    }
    for _ in 0..400 {
        if keys(&*coordinator, "brief").await.is_empty() {
            break;
        }
        pause().await;
    }
    let [kept] = &coordinator.list("").await.unwrap().entries[..] else {
        panic!("only one entry is left")
    };
    assert_eq!((&*kept.key, &*kept.value), ("kept", "new"));
    assert!(
        (9 * MINUTE..10 * MINUTE).contains(&kept.expires_in.unwrap()),
        "{kept:?}"
    );

    assert!(
        coordinator
            .swap(&server.clone().into(), "kept", Some("new"), "permanent")
            .await
            .unwrap()
    );
    assert_eq!(
        coordinator.list("kept").await.unwrap().entries[0].expires_in,
        None
    );
}

pub async fn expired_rows_are_purged(database: &Database) {
    let coordinator = database.connect().await;
    database
        .sql("INSERT INTO idgen_entry VALUES ('a', 'old', 1), ('b', 'old', 1), ('c', 'old', 1)");
    let server = coordinator.list("").await.unwrap().server;
    assert!(
        !coordinator
            .swap(&server.clone().into(), "a", Some("old"), "new")
            .await
            .unwrap()
    );
    assert!(
        coordinator
            .swap(&server.clone().into(), "a", None, "new")
            .await
            .unwrap()
    );
    coordinator.put("d", "new", MINUTE).await.unwrap();
    assert_eq!(
        database.sql("SELECT value FROM idgen_entry WHERE value IN ('old', 'new')"),
        [["new"], ["new"]]
    );
}
