//! From one idgen store to another.

use crate::common::{Load, Store, complaints};
use crate::services::Database;
use crate::support::{Server, assert_distinct, assert_has, assert_increasing};

fn draw_text(node: &Server) -> Vec<String> {
    node.client().call("IDGEN.SEG invoice 50").texts()
}

/// Serves under load from each store in turn, moving from each to the next.
fn follow_the_steps(stores: &[(Store, String)]) {
    let commands = ["INCR order", "IDGEN.SEG code", "IDGEN.SNOW"];
    let (mut ids, mut texts) = ([const { Vec::new() }; 3], Vec::new());
    for (at, (store, source_flags)) in stores.iter().enumerate() {
        let mut node = store.idgen.start();
        for tag in [
            "order START 500 STEP 50 MAX 900000000",
            "code SCRAMBLE 9",
            "invoice FORMAT I{yyyy}-{n}",
        ] {
            assert_eq!(
                node.client()
                    .call(["EXISTS", tag.split(' ').next().unwrap()])
                    .int(),
                i64::from(at > 0)
            );
            node.client().call(format!("IDGEN.CREATE {tag}")).ok();
        }
        let loads = commands.map(|command| Load::of(node.client(), command));
        texts.extend(draw_text(&node));
        let next = stores.get(at + 1).map(|next| &next.0);
        if let Some(next) = next {
            assert_has(
                next.import(&store.url(), source_flags).refusal(),
                "live nodes",
            );
        }
        for (ids, load) in ids.iter_mut().zip(loads) {
            ids.extend(load.stop());
        }
        node.stop();
        if let Some(next) = next {
            assert_has(
                next.import(&store.url(), &format!("{source_flags} --dry-run"))
                    .success(),
                " created",
            );
            assert_eq!((store.meta("sealed"), next.counters()), (0, String::new()));
            assert_has(
                next.import(&store.url(), source_flags).success(),
                "0 refused",
            );
            assert_has(store.idgen.refusal(), "sealed");
        }
    }
    let [orders, codes, snowflakes] = ids;
    assert_eq!(
        orders,
        (500..).take(orders.len()).collect::<Vec<_>>(),
        "a clean move skips nothing"
    );
    assert_distinct(&codes);
    assert_increasing(&snowflakes);
    assert_distinct(&texts);
}

#[test]
fn the_steps_from_file_to_file() {
    follow_the_steps(&[
        (Store::sqlite(), String::new()),
        (Store::sqlite(), String::new()),
    ]);
}

#[cfg(feature = "services")]
#[test]
fn the_steps_on_to_postgres_and_etcd_and_off_again_to_mysql() {
    let etcd = crate::services::Etcd::start(1);
    let url = etcd.url("ids");
    let stores = [
        (Store::sqlite(), String::new()),
        (
            Store::on(Database::postgres(), &format!("--coordinator {url}")),
            format!("--source-coordinator {url}"),
        ),
        (Store::on(Database::mysql(), ""), String::new()),
    ];
    assert_has(
        stores[2].0.import(&stores[1].0.url(), "").refusal(),
        "--source-coordinator",
    );
    follow_the_steps(&stores);
}

#[cfg(feature = "services")]
#[test]
fn a_lease_that_commits_after_the_seal_is_copied() {
    let (source, target) = (Store::on(Database::postgres(), ""), Store::sqlite());
    source
        .database
        .sql("INSERT INTO IdGen VALUES ('order', 1000, 1000)");
    let (lease, watcher) = (source.database.session(), source.database.session());
    lease.sql("BEGIN; UPDATE IdGen SET max_id = 2000");
    let mut import = target.spawn_import(&source.url(), "");
    let waiting = "SELECT 1 FROM pg_stat_activity \
        WHERE datname = current_database() AND wait_event_type = 'Lock'";
    crate::support::eventually("the import waits or ends", || {
        import.try_wait().unwrap().is_some() || !watcher.sql(waiting).is_empty()
    });
    lease.sql("COMMIT");
    assert!(import.wait().unwrap().success());
    assert_eq!(target.counters(), "order=2000");
}

#[test]
fn a_repeat_changes_nothing_and_the_margin_moves_once() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&["INCR order"]);
    source.idgen.run("raise --ids 100 --time 1h").success();
    assert_has(target.import(&source.url(), "").success(), "1 created");
    let records = target.records();
    assert_has(target.import(&source.url(), "").success(), "1 unchanged");
    assert_eq!(target.records(), records);
    let ceilings = |store: &Store| {
        store
            .records()
            .into_iter()
            .map(|record| record.1)
            .collect::<Vec<_>>()
    };
    assert_eq!((ceilings(&target), records.len()), (ceilings(&source), 2));
    assert_eq!(target.serve(&["INCR order", "INCR new"]), [102, 101]);
    target
        .idgen
        .start()
        .client()
        .call("IDGEN.SNOW")
        .fails("TRYAGAIN", "worker");
}

#[test]
fn a_ceiling_never_falls_below_the_targets_unrecorded_one() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&["IDGEN.SNOW"]);
    target.idgen.run("raise --ids 0 --time 1h").success();
    let unrecorded = target.records()[0].1;
    target.import(&source.url(), "").success();
    assert_eq!(
        target
            .records()
            .iter()
            .map(|record| record.1)
            .collect::<Vec<_>>(),
        [unrecorded; 2]
    );
}

#[test]
fn a_conflict_is_named_before_anything_is_sealed() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&[
        "IDGEN.CREATE code SCRAMBLE 6",
        "IDGEN.CREATE bill STRICT",
        "INCR order",
    ]);
    target.serve(&["IDGEN.CREATE code SCRAMBLE 6", "IDGEN.CREATE bill"]);
    let complaints = complaints(target.import(&source.url(), ""));
    assert_has(
        &complaints,
        "\"code\": the tag exists here with another form or scramble key",
    );
    assert_has(&complaints, "\"bill\": the tag has other options");
    assert_eq!(target.counters(), "bill=0 code=0");
    assert_eq!(source.serve(&["INCR order"]), [2]);
}

#[test]
fn a_layout_keeps_its_shape() {
    let layout = |bits| {
        format!(
            "[layouts.mine]\nfields = ['time:41', 'worker:4', 'sequence:{bits}']\n\
             tick = '1ms'\nepoch = '2020-01-01T00:00:00Z'"
        )
    };
    let [source, other, target] = [(); 3].map(|()| Store::sqlite());
    source.idgen.clone().config(&layout(8)).start().stop();
    other.idgen.clone().config(&layout(9)).start().stop();
    assert_has(other.import(&source.url(), "").refusal(), "layout 'mine'");
    assert_eq!(source.meta("sealed"), 0);
    target.import(&source.url(), "").success();
    assert_has(
        target.idgen.clone().config(&layout(9)).refusal(),
        "layout 'mine'",
    );
}

#[test]
fn a_store_has_one_heir_for_each_id() {
    let (source, first, second) = (Store::sqlite(), Store::sqlite(), Store::sqlite());
    assert_has(source.import(&source.url(), "").refusal(), "same store");
    first.import(&source.url(), "").success();
    assert_has(
        second.import(&source.url(), "").refusal(),
        "already imported",
    );
    assert_has(source.import(&second.url(), "").refusal(), "sealed");
    assert_eq!(second.meta("sealed"), 0);
    source
        .database
        .sql("DELETE FROM idgen_entry WHERE idgen_entry.key = 'import/heirs'");
    second.import(&source.url(), "").success();
    for words in ["export --gap 1", "raise --ids 1 --time 0s"] {
        assert_has(source.idgen.run(words).refusal(), "sealed");
    }
}

#[test]
fn the_steps_from_one_deployment_to_sites() {
    let source = Store::sqlite();
    let mut ids = source.serve(&[
        "INCR order",
        "INCR order",
        "IDGEN.SNOW",
        "IDGEN.CREATE code SCRAMBLE 6",
    ]);
    let [even, odd, clash] =
        ["0/2", "1/2", "3/4"].map(|site| Store::on(Database::sqlite(), &format!("--site {site}")));
    assert_has(
        complaints(even.import(&source.url(), "")),
        "\"code\": SCRAMBLE does not work with sites",
    );
    let nodes = [&even, &odd].map(|site| {
        assert_has(
            site.import(&source.url(), "--skip code").success(),
            "1 created",
        );
        site.idgen.start()
    });
    assert_has(
        clash.import(&source.url(), "--skip code").refusal(),
        "site 1/2",
    );
    let loads = nodes
        .iter()
        .flat_map(|node| ["INCR order", "IDGEN.SNOW"].map(|draw| Load::of(node.client(), draw)));
    ids.extend(loads.collect::<Vec<_>>().into_iter().flat_map(Load::stop));
    assert_distinct(&ids);
}

#[test]
fn a_paused_node_of_the_source_repeats_nothing_when_it_wakes() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    let sleeper = source.idgen.start();
    let mut ids = [
        sleeper.client().ids("INCR order", 10),
        sleeper.client().ids("IDGEN.SNOW", 10),
    ]
    .concat();
    // Paused between transactions, and then its report ends as it would after 30 seconds.
    let session = source.database.session();
    session.sql("BEGIN IMMEDIATE");
    sleeper.pause();
    session.sql("DELETE FROM idgen_entry WHERE key LIKE 'node/%'; COMMIT");
    let (owner, ceiling) = source.records().remove(0);
    target.import(&source.url(), "").success();
    assert!(matches!(&source.records()[..], [sealed] if sealed.0 != owner && sealed.1 == ceiling));
    assert_eq!(target.records()[0].1, ceiling);

    let node = target.idgen.start();
    let loads = ["INCR order", "IDGEN.SNOW"].map(|draw| Load::of(node.client(), draw));
    sleeper.resume();
    let replies = sleeper
        .client()
        .pipeline(["INCR order", "IDGEN.SNOW"].repeat(1500));
    replies[replies.len() - 2].fails("ERR", "sealed");
    ids.extend(
        replies
            .iter()
            .filter(|reply| !reply.is_error())
            .map(|reply| reply.id()),
    );
    ids.extend(loads.into_iter().flat_map(Load::stop));
    assert_distinct(&ids);
}

#[test]
fn a_live_node_of_the_target_gives_up_the_sources_ids_and_worker() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&["SET order 700"]);
    source.database.sql(
        "UPDATE idgen_entry SET value = json_set(value, '$.ceiling', unixepoch() * 1000 + 600000) \
         WHERE key LIKE 'worker/%'",
    );
    let node = target.idgen.start();
    let mut client = node.client();
    let mut worker = || {
        let id = client.call("IDGEN.SNOW").id();
        client
            .call(format!("IDGEN.DECODE {id}"))
            .field("worker")
            .int()
    };
    assert_eq!((node.client().call("INCR order").id(), worker()), (1, 0));
    let outcome = target.import(&source.url(), "");
    assert_has(&outcome.stderr, "this store has live nodes");
    outcome.success();
    assert_eq!((node.client().call("INCR order").id(), worker()), (701, 1));
}

#[test]
fn a_skipped_tag_is_exhausted_until_it_is_imported_too() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&[
        "IDGEN.CREATE x:code SCRAMBLE 6",
        "IDGEN.CREATE x:bill FORMAT B{n}",
        "IDGEN.SEG x:code 5",
        "IDGEN.SEG x:bill 5",
        "INCRBY x:order 5",
    ]);
    assert_has(
        target.import(&source.url(), "--skip x:*").success(),
        "3 skipped",
    );
    assert_eq!(
        target.meta("format"),
        1,
        "a sealed source leaves nothing to finish"
    );
    let node = target.idgen.start();
    let mut client = node.client();
    for tag in ["x:code", "x:bill", "x:order"] {
        client.call(["IDGEN.SEG", tag]).fails("ERR", "exhausted");
    }

    target.import(&source.url(), "").success();
    assert_eq!(client.call("IDGEN.SEG x:order").id(), 6);
    assert_eq!(client.call("IDGEN.SEG x:bill").text(), "B6");
    client.call("IDGEN.SEG x:code").id();
}

#[test]
fn an_interrupted_move_lets_the_target_create_no_tag() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&["INCR order", "IDGEN.SNOW"]);
    source.database.sql(
        "CREATE TRIGGER veto BEFORE INSERT ON idgen_entry WHEN NEW.key = 'import/heirs' \
         BEGIN SELECT RAISE(ABORT, 'no way'); END",
    );
    assert_has(target.import(&source.url(), "").refusal(), "no way");
    let node = target.idgen.start();
    let mut client = node.client();
    for draw in ["INCR order", "IDGEN.SNOW"] {
        client.call(draw).fails("TRYAGAIN", "has not finished");
    }

    source.database.sql("DROP TRIGGER veto");
    target.import(&source.url(), "").success();
    assert_eq!(client.call("INCR order").id(), 2);
}

#[test]
fn a_gap_may_not_use_up_a_period() {
    let (source, target) = (Store::sqlite(), Store::sqlite());
    source.serve(&["IDGEN.CREATE bill FORMAT B{n} MAX 99", "IDGEN.SEG bill 5"]);
    assert_has(
        complaints(target.import(&source.url(), "--gap 94")),
        "its last ID is 99",
    );
    target.import(&source.url(), "--gap 93").success();
    assert_eq!(
        target.idgen.start().client().call("IDGEN.SEG bill").text(),
        "B99"
    );
}
