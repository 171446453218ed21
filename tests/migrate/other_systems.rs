//! Leaf, Tinyid and CosId on MySQL. Each is played by its own table and its own leasing statements.

use crate::common::{Load, Store, complaints};
use crate::services::{Database, Session};
use crate::support::{assert_distinct, assert_has};

const LEAF: &str = "CREATE TABLE leaf_alloc (
        biz_tag varchar(128) NOT NULL DEFAULT '' PRIMARY KEY, max_id bigint NOT NULL DEFAULT 1,
        step int NOT NULL, description varchar(256),
        update_time timestamp NOT NULL DEFAULT now() ON UPDATE now()) ENGINE = InnoDB;
    INSERT INTO leaf_alloc (biz_tag, step) VALUES ('order', 200)";

const TINYID: &str = "CREATE TABLE tiny_id_info (
        id bigint unsigned AUTO_INCREMENT PRIMARY KEY, biz_type varchar(63) NOT NULL UNIQUE,
        begin_id bigint NOT NULL DEFAULT 0, max_id bigint NOT NULL DEFAULT 0, step int DEFAULT 0,
        delta int NOT NULL DEFAULT 1, remainder int NOT NULL DEFAULT 0, create_time timestamp NULL,
        update_time timestamp NULL, version bigint NOT NULL DEFAULT 0)
        ENGINE = InnoDB DEFAULT CHARSET = utf8;
    INSERT INTO tiny_id_info (biz_type, step) VALUES ('order', 200)";

const COSID: &str = "CREATE TABLE cosid (
        name varchar(100) PRIMARY KEY, last_max_id bigint unsigned NOT NULL DEFAULT 0,
        last_fetch_time bigint unsigned NOT NULL DEFAULT 0) ENGINE = InnoDB;
    INSERT INTO cosid (name) VALUES ('order')";

type Lease = fn(&Session) -> Vec<u64>;

fn numbers<const N: usize>(session: &Session, sql: &str) -> [u64; N] {
    let row = session.sql(sql).remove(0);
    std::array::from_fn(|at| row[at].parse().unwrap())
}

fn leaf_lease(session: &Session) -> Vec<u64> {
    session.sql("BEGIN; UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'order'");
    let [max_id, step] = numbers(
        session,
        "SELECT max_id, step FROM leaf_alloc WHERE biz_tag = 'order'",
    );
    session.sql("COMMIT");
    (max_id - step..max_id).collect()
}

fn tinyid_lease(session: &Session) -> Vec<u64> {
    let select = "SELECT id, max_id, step, version FROM tiny_id_info WHERE biz_type = 'order'";
    let [id, old, step, version] = numbers(session, select);
    let new = old + step;
    session.sql(&format!(
        "UPDATE tiny_id_info SET max_id = {new}, update_time = now(), version = version + 1 \
         WHERE id = {id} AND max_id = {old} AND version = {version}"
    ));
    (old + 1..=new).collect()
}

fn cosid_lease(session: &Session) -> Vec<u64> {
    session.sql(
        "UPDATE cosid SET last_max_id = last_max_id + 200, last_fetch_time = unix_timestamp() \
         WHERE name = 'order'",
    );
    let [new] = numbers(
        session,
        "SELECT last_max_id FROM cosid WHERE name = 'order'",
    );
    (new - 199..=new).collect()
}

fn with_table(schema: &str) -> Database {
    let database = Database::mysql();
    database.sql(schema);
    database
}

fn load(database: &Database, lease: Lease) -> Load {
    let session = database.session();
    Load::start(move || lease(&session))
}

#[test]
fn the_steps_from_each_systems_table() {
    let systems: [(_, Lease); 3] = [
        (LEAF, leaf_lease),
        (TINYID, tinyid_lease),
        (COSID, cosid_lease),
    ];
    for (source, lease) in systems.map(|(schema, lease)| (with_table(schema), lease)) {
        let (old_callers, store) = (load(&source, lease), Store::sqlite());
        store.import(&source.url(), "--gap 100000000").success();
        let node = store.idgen.start();
        let new_callers = Load::of(node.client(), "INCR order");
        let old = old_callers.stop();
        assert_has(
            store.import(&source.url(), "--gap 0 --dry-run").success(),
            "0 created, 0 raised",
        );

        let after_a_stop = Store::sqlite();
        after_a_stop.import(&source.url(), "--gap 0").success();
        assert_eq!(
            after_a_stop.serve(&["INCR order"]),
            [old.last().unwrap() + 1]
        );
        assert_distinct(&[old, new_callers.stop()].concat());
    }
}

#[test]
fn the_steps_beside_leaf_and_then_off_its_table() {
    let database = with_table(LEAF);
    let leaf = load(&database, leaf_lease);
    let shared = Store::on(database, "--table leaf");
    let mut nodes = [shared.idgen.spawn(), shared.idgen.spawn()];
    let callers = nodes.each_ref().map(|node| {
        node.wait_until_listening();
        Load::of(node.client(), "INCR order")
    });
    nodes[0]
        .client()
        .call("IDGEN.CREATE bill STRICT")
        .fails("ERR", "Leaf");
    assert_eq!(nodes[0].client().call("INCR user").id(), 1);
    let mut ids: Vec<_> = callers.into_iter().flat_map(Load::stop).collect();
    nodes.iter_mut().for_each(|node| node.stop());
    ids.extend(leaf.stop());
    let rows = shared
        .database
        .sql("SELECT biz_tag, step FROM leaf_alloc ORDER BY 1");
    assert_eq!(rows, [["order", "200"], ["user", "1000"]]);

    let own = Store::sqlite();
    assert_has(own.import(&shared.url(), "--from idgen").refusal(), "--gap");
    own.import(&shared.url(), "--from idgen --gap 0").success();
    let next = own.serve(&["INCR order"])[0];
    assert_eq!(next, ids.iter().max().unwrap() + 1);
    assert_distinct(&ids);
    assert_has(shared.idgen.refusal(), "sealed");
}

#[test]
fn a_name_that_leafs_collation_confuses_is_refused_alone() {
    let (source, target) = (
        with_table(COSID),
        Store::on(with_table(LEAF), "--table leaf"),
    );
    source.sql(
        "DELETE FROM cosid;
         INSERT INTO cosid VALUES ('a', 5, 0), ('ORDER', 9, 0), ('big', 1 << 63, 0)",
    );
    let complaints = complaints(target.import(&source.url(), "--gap 0"));
    assert_has(&complaints, "refused \"ORDER\": the collation");
    assert_has(&complaints, "refused \"big\"");
    assert_eq!(
        target
            .database
            .sql("SELECT biz_tag, max_id FROM leaf_alloc ORDER BY 1"),
        [["a", "6"], ["order", "1"]]
    );
}

#[test]
fn a_table_on_postgres_is_paged_in_its_own_collation() {
    let (source, store) = (Database::postgres(), Store::sqlite());
    source.sql(
        "CREATE TABLE cosid (name varchar(100) COLLATE \"und-x-icu\" PRIMARY KEY,
             last_max_id bigint);
         INSERT INTO cosid SELECT letter || n, n
             FROM generate_series(1, 900) n, unnest(ARRAY['a', 'B', 'c']) letter",
    );
    assert_has(
        store.import(&source.url(), "--gap 0").success(),
        "2700 created, 0 raised, 0 unchanged",
    );
}

#[test]
fn cosid_5_is_read_from_its_own_table_and_never_mistaken_for_4() {
    let ranges = "CREATE TABLE cosid_range (
            range_key varchar(255) NOT NULL PRIMARY KEY, next_value bigint NOT NULL,
            sealed boolean NOT NULL DEFAULT false);
        INSERT INTO cosid_range VALUES ('shop/order', 900, false), ('shop/day/20270101', 0, true)";
    for source in [Database::mysql(), Database::postgres()] {
        source.sql(ranges);
        let store = Store::sqlite();
        store.import(&source.url(), "--gap 0").success();
        assert_eq!(store.serve(&["INCR shop/order"]), [900]);

        source.sql(
            "CREATE TABLE cosid (name varchar(100) PRIMARY KEY, last_max_id bigint);
             INSERT INTO cosid VALUES ('shop.order', 5)",
        );
        let store = Store::sqlite();
        for flags in ["--gap 0", "--gap 0 --from cosid"] {
            let refusal = store.import(&source.url(), flags).refusal();
            assert_has(refusal, "--from cosid4 or --from cosid5");
        }
        store
            .import(&source.url(), "--gap 0 --from cosid5")
            .success();
        assert_eq!(store.counters(), "shop/day/20270101=0 shop/order=899");
        assert_has(
            store
                .import(&source.url(), "--gap 0 --from cosid4")
                .success(),
            "1 created",
        );
    }
}

#[test]
fn leaf_servers_that_outlive_the_seal_are_checked_at_the_finish() {
    let (shared, own) = (Store::on(with_table(LEAF), "--table leaf"), Store::sqlite());
    own.import(&shared.url(), "--from idgen --gap 300")
        .success();
    assert_eq!(own.serve(&["INCR order"]), [301]);
    let leaf = shared.database.session();
    leaf_lease(&leaf);
    own.import(&shared.url(), "--from idgen --finish --dry-run")
        .success();
    leaf_lease(&leaf);
    assert_has(
        own.import(&shared.url(), "--from idgen --finish").refusal(),
        "did not hold",
    );
}
