//! What one node answers, and what it refuses.

use testkit::cluster::together;
use testkit::services::Database;
use testkit::{FakeClock, Idgen, Reply, Server};

use crate::common::{INVOICE, ask, audit, init};

#[test]
fn a_key_keeps_its_number_in_later_periods_and_after_a_crash() {
    let (database, mut clock) = (Database::sqlite(), FakeClock::new());
    let mut node = init(&database).clock(&clock).start();
    let mut client = node.client();
    client.call(INVOICE).ok();
    client.call(INVOICE).ok();
    client.call("IDGEN.RAISE invoice 812 AT 2020-07-01").ok();
    let dated = [
        "a AT 2020-07-01",
        "b AT 2021-01-01",
        "a AT 2021-01-01",
        "c AT 2020-12-31",
    ];
    let replies = client.pipeline(dated.map(|words| format!("IDGEN.SEG invoice KEY {words}")));
    let expected = [
        "F-2020-00813",
        "F-2021-00001",
        "F-2020-00813",
        "F-2020-00814",
    ];
    assert_eq!(replies, expected.map(Reply::bulk));
    let expected = ["2020 813 814 2 0", "2021 1 1 1 0"];
    assert_eq!(audit(|query| database.sql(query)), expected);

    let this_year = ask(&mut client, "invoice", "d").text();
    node.kill();
    clock.step(366 * 86_400);
    node.start_again();
    let mut client = node.client();
    assert_eq!(ask(&mut client, "invoice", "d").text(), this_year);
    let next_year = ask(&mut client, "invoice", "e").text();
    assert!(next_year > this_year && next_year.ends_with("-00001"));
}

#[test]
fn a_pipeline_is_numbered_in_order_and_each_tag_has_its_own_keys() {
    let mut node = Server::start();
    let mut client = node.client();
    for tag in ["a", "b"] {
        client.call(format!("IDGEN.CREATE {tag} GAPLESS")).ok();
    }
    node.restart();
    let request = |index: u64| {
        format!(
            "IDGEN.SEG {} KEY {}",
            ["a", "b"][index as usize % 2],
            index / 4
        )
    };
    let replies = node.client().pipeline((0..20_000).map(request));
    let numbers: Vec<_> = replies.iter().map(Reply::id).collect();
    assert!(
        numbers
            .into_iter()
            .eq((0..20_000).map(|index| index / 4 + 1))
    );
}

#[test]
fn a_flood_of_keys_waits_in_its_connections_and_is_not_refused() {
    let node = Server::start();
    node.client().call("IDGEN.CREATE t GAPLESS").ok();
    let flood = |caller| {
        let requests = (0..1000).map(|index| format!("IDGEN.SEG t KEY {caller}-{index}"));
        Vec::from_iter(node.client().pipeline(requests).iter().map(Reply::id))
    };
    let mut numbers = together(0..30, flood).concat();
    numbers.sort();
    assert!(numbers.into_iter().eq(1..=30_000));
}

#[test]
fn a_refused_request_names_its_cause_and_uses_no_number() {
    let node = Server::start();
    let mut client = node.client();
    client.call("IDGEN.CREATE t GAPLESS MAX 3").ok();
    client.call(INVOICE).ok();
    assert_eq!(client.call("IDGEN.INFO t").field("gapless").int(), 1);
    assert_eq!(ask(&mut client, "t", "a").int(), 1);
    ask(&mut client, "invoice", "a AT 2027-01-01").text();

    let bad_keys: [(&[u8], _); 4] = [
        (b"", "this one is 0"),
        (&[b'k'; 256], "1 to 255 bytes"),
        (b"\xff\xfe", "UTF-8"),
        (b"a\0b", "control characters"),
    ];
    for (key, cause) in bad_keys {
        let reply = client.call([b"IDGEN.SEG", &b"t"[..], b"KEY", key]);
        reply.fails("ERR", cause);
    }
    for (request, cause) in [
        ("INCR t", "use IDGEN.SEG tag KEY key"),
        ("INCRBY t 2", "needs a key"),
        ("IDGEN.SEG t", "needs a key"),
        ("IDGEN.SEG t 2", "needs a key"),
        ("IDGEN.SEG invoice AT 2027-01-01", "needs a key"),
        ("IDGEN.SEG t 2 KEY b", "no count"),
        ("IDGEN.SEG t KEY", "KEY needs a value"),
        ("IDGEN.SEG t KEY b AT 2027-01-01", "FORMAT"),
        ("IDGEN.SEG invoice KEY b AT 2027-02-30", "2027-02-30"),
        ("SET t 2", "gapless"),
        ("MSET other 1 t 2", "gapless"),
        ("IDGEN.RAISE t 2", "would leave a gap"),
        ("IDGEN.RAISE invoice 2 AT 2027-05-05", "would leave a gap"),
        ("IDGEN.ALTER t BUFFERED", "gapless"),
        ("IDGEN.CREATE t STRICT MAX 3", "GAPLESS"),
        ("IDGEN.CREATE s GAPLESS SCRAMBLE 6", "not both"),
        ("WATCH t", "gapless"),
        ("EVAL return(redis.call('INCR',KEYS[1])) 1 t", "gapless"),
        ("EVAL return(redis.call('SET',KEYS[1],2)) 1 t", "gapless"),
        (
            "EVAL return(redis.call('IDGEN.RAISE',KEYS[1],2)) 1 t",
            "gapless",
        ),
        ("IDGEN.SEG unknown KEY a", "unknown tag"),
    ] {
        client.call(request).fails("ERR", cause);
    }
    assert_eq!(client.call("EXISTS unknown other s").int(), 0);
    assert_eq!(client.call("INCR plain").int(), 1);
    ask(&mut client, "plain", "a").fails("ERR", "leave out KEY");
    assert_eq!(client.call("INCR plain").int(), 2);

    // To repeat a raise that holds already changes nothing, and allows no later one.
    client.call("IDGEN.RAISE t 1").ok();
    client.call("IDGEN.RAISE t 2").fails("ERR", "gap");
    let longest = "k".repeat(255);
    assert_eq!(ask(&mut client, "t", &longest).int(), 2);
    let second = ask(&mut client, "invoice", "b AT 2027-01-01");
    assert_eq!(second.text(), "F-2027-00002");
    assert_eq!(ask(&mut client, "t", "c").int(), 3);
    ask(&mut client, "t", "d").fails("ERR", "exhausted");
    assert_eq!(ask(&mut client, "t", "a").int(), 1);
    assert_eq!(client.call("GET t").id(), 3);
    client.call("IDGEN.ALTER t MAX 4").ok();
    assert_eq!(ask(&mut client, "t", "d").int(), 4);
}

#[test]
fn a_site_and_leafs_table_have_no_gapless_tags() {
    let site = Idgen::new().flags("--site 0/2").start();
    site.client().call(INVOICE).fails("ERR", "with sites");

    let database = Database::sqlite();
    database.sql("CREATE TABLE leaf_alloc (biz_tag TEXT PRIMARY KEY, max_id INT, step INT)");
    let leaf = Idgen::new().flag("--store", database.url());
    let leaf = leaf.flags("--table leaf --init").start();
    leaf.client().call(INVOICE).fails("ERR", "without keys");
}

#[test]
fn a_counter_that_was_lowered_by_hand_repeats_no_number() {
    let database = Database::sqlite();
    let node = init(&database).start();
    let mut client = node.client();
    for tag in ["t", "other"] {
        client.call(format!("IDGEN.CREATE {tag} GAPLESS")).ok();
        assert_eq!(ask(&mut client, tag, "a").int(), 1);
    }
    database.sql("UPDATE IdGen SET max_id = 0 WHERE tag = 't'");
    let replies = client.pipeline(["IDGEN.SEG t KEY b", "IDGEN.SEG other KEY b"]);
    replies[0].fails("ERR", "another key for this number");
    assert_eq!(replies[1].int(), 2);
}
