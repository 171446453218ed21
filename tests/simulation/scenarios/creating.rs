//! Whether a node may create a tag or a period, and where it begins.

use idgen::model::{Format, Options, Scramble, TagKind};
use idgen::segment::{Change, Presence, Step};
use idgen::store::{Import, Imports};
use tokio::time::sleep;

use super::{assert_fails, hourly};
use crate::rig::{Cluster, Setup, secs, simulate};

/// Opens an import, with a gap of 500, of the tags that begin with `old:`.
pub fn begin_import(cluster: &Cluster) {
    cluster.store.lock().data().meta.imports = Imports(vec![Import {
        source: "redis://old".into(),
        patterns: vec!["old:*".into()],
        skip: vec!["old:skipped".into()],
        gap: 500,
        has_workers: false,
        scanned: false,
    }]);
}

pub fn end_scan(cluster: &Cluster) {
    cluster.store.lock().data().meta.imports.0[0].scanned = true;
}

#[test]
fn nothing_that_an_unfinished_import_would_take_is_created() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("old:known").await.unwrap();
        node.change("old:invoice", hourly(10)).await.unwrap();
        begin_import(cluster);

        let refusal = "the import from redis://old has not finished";
        for _ in 0..2 {
            assert_fails(node.incr("old:a").await, refusal);
            assert_fails(node.set("old:b", 5).await, refusal);
            let create = Change::Create(Options::default(), Step::Given);
            assert_fails(node.change("old:c", create).await, refusal);
            let raise = Change::Raise { floor: 5, at: None };
            assert_fails(node.change("old:d", raise).await, refusal);
            sleep(secs(5)).await;
        }
        assert_eq!(cluster.store.lock().data().rows.len(), 2);
        assert_eq!(node.node().segments.health().last_error(), None);

        assert_eq!(node.incr("new").await, Ok(1));
        assert_eq!(node.incr("old:skipped").await, Ok(1));
        assert_eq!(node.take("old:known", 2000).await.unwrap()[0], 2);

        end_scan(cluster);
        assert_eq!(node.incr("old:a").await, Ok(501));
    });
}

#[test]
fn only_an_import_from_an_idgen_store_holds_up_a_period() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        sleep(secs(60)).await;
        node.change("old:invoice", hourly(10)).await.unwrap();
        begin_import(cluster);
        assert_eq!(node.take("old:invoice", 1).await, Ok(vec![1]));

        cluster.store.lock().data().meta.imports.0[0].has_workers = true;
        sleep(secs(3600)).await;
        assert_fails(node.take("old:invoice", 1).await, "has not finished");
        end_scan(cluster);
        assert_eq!(node.take("old:invoice", 1).await, Ok(vec![1]));
    });
}

#[test]
fn a_new_tag_begins_above_both_an_imports_gap_and_the_margin() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        begin_import(cluster);
        end_scan(cluster);
        cluster.store.lock().data().meta.margin = 7000;

        let create = Change::Create(Options::default(), Step::Given);
        node.change("old:created", create).await.unwrap();
        let raise = Change::Raise {
            floor: 20,
            at: None,
        };
        node.change("old:raised", raise).await.unwrap();
        for (name, first) in [
            ("old:drawn", 7501),
            ("old:created", 7501),
            ("old:raised", 7521),
            ("new", 7001),
        ] {
            assert_eq!(node.incr(name).await, Ok(first), "{name}");
        }
    });
}

#[test]
fn a_set_within_the_margin_creates_the_tag_above_it_and_fails() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        cluster.store.lock().data().meta.margin = 7000;
        let set_if_absent = |floor| Change::Set {
            floor,
            only_if: Some(Presence::Absent),
        };
        assert_fails(node.set("a", 0).await, "twice");
        assert_fails(node.set("b", 7000).await, "twice");
        assert_eq!(node.change("c", set_if_absent(0)).await, Ok(false));
        assert_eq!(node.change("d", set_if_absent(7001)).await, Ok(true));
        let reserved = ["a", "b", "c", "d"].map(|name| cluster.row(name).max_id);
        assert_eq!(reserved, [7000, 14_000, 7000, 14_001]);
    });
}

#[test]
fn an_ended_margin_holds_for_the_periods_that_may_have_begun_before() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let format = Format::new("{yyyy}{MM}{dd}{HH}-{n}", "UTC").unwrap();
        let dated = Options {
            form: TagKind::Formatted(format.into()),
            ..Options::default()
        };
        node.change("dated", Change::Create(dated, Step::Given))
            .await
            .unwrap();
        node.change("recurring", hourly(10)).await.unwrap();
        sleep(secs(60)).await;
        cluster.store.lock().data().meta.margin = 7000;
        let now = node.node().clock.wall();
        cluster.store.lock().data().meta.end_margins(now);

        sleep(secs(60)).await;
        assert_eq!(node.incr("plain").await, Ok(1));
        assert_eq!(node.take("dated", 1).await, Ok(vec![7001]));
        sleep(secs(3600)).await;
        assert_eq!(node.take("dated", 1).await, Ok(vec![1]));
        assert_eq!(node.take("recurring", 1).await, Ok(vec![7001]));
    });
}

#[test]
fn a_scrambled_tag_that_a_restore_forgot_gets_its_key_again() {
    simulate(Setup::default(), async |cluster| {
        let create = async |name, key| {
            let form = TagKind::Scrambled(Scramble::new(6, [key; 16]).unwrap().into());
            let change = Change::Create(
                Options {
                    form,
                    ..Options::default()
                },
                Step::Given,
            );
            let node = cluster.start(0).await;
            node.change(name, change).await.unwrap();
            node.stop().await;
            cluster.row(name).options.form
        };
        cluster.store.lock().data().meta.secret = None;
        let before = create("ticket", 1).await;
        cluster.store.lock().data().rows.clear();
        assert_eq!(create("ticket", 2).await, before);
        assert_ne!(create("other", 1).await, before);
    });
}
