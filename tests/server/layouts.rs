//! Layouts from the configuration.

use crate::snowflakes::now_ms;
use crate::support::{Idgen, Server, assert_distinct, assert_has, assert_increasing};

/// The configuration of a layout named `own`.
pub fn own(fields: &str, tick: &str, more: &str) -> String {
    let fields: Vec<_> = fields.split(' ').collect();
    format!(
        "[layouts.own]\nfields = {fields:?}\ntick = '{tick}'\n\
         epoch = '2015-01-01T00:00:00Z'\n{more}\n"
    )
}

const EPOCH_MS: u64 = 1_420_070_400_000;

#[test]
fn a_narrow_layout_keeps_to_its_workers_and_waits_for_the_clock() {
    let server = Idgen::new()
        .config(&own(
            "time:41 worker:10 sequence:1",
            "1ms",
            "workers = '512-1023'",
        ))
        .start();
    let mut client = server.client();
    let before = now_ms();
    let ids: Vec<_> = client
        .call("IDGEN.SNOW own 200")
        .items()
        .iter()
        .map(|id| id.int() as u64)
        .collect();
    let span = before..=now_ms();
    assert_increasing(&ids);
    assert!(
        ids.iter()
            .all(|id| id >> 1 & 1023 >= 512 && span.contains(&((id >> 11) + EPOCH_MS)))
    );

    let refusal = client.call("IDGEN.SNOW own 10000").error();
    let mut numbers = refusal
        .split(|letter: char| !letter.is_ascii_digit())
        .flat_map(str::parse::<u64>);
    assert!(
        refusal.starts_with("ERR") && numbers.any(|most| (4000..=6000).contains(&most)),
        "{refusal}"
    );
}

#[test]
fn a_burst_may_borrow_ticks_and_a_crash_does_not_repeat_them() {
    let mut server = Idgen::new()
        .config(&own("time:32 worker:2 sequence:4", "1s", "borrow = '10m'"))
        .start();
    let mut ids = server.client().ids("IDGEN.SNOW own", 4000);
    assert_increasing(&ids);
    let ahead = (ids[3999] >> 6) * 1000 + EPOCH_MS - now_ms();
    assert!((120_000..=600_000).contains(&ahead), "{ahead} ms ahead");
    for restart in [Server::crash_and_restart, Server::restart] {
        restart(&mut server);
        ids.extend(server.client().ids("IDGEN.SNOW own", 4000));
    }
    assert_distinct(&ids);
}

#[test]
fn a_preset_continues_another_systems_format() {
    let config =
        "default_layout = 'orders'\n[layouts.orders]\npreset = 'leaf'\nworkers = '1000-1023'";
    let server = Idgen::new().config(config).start();
    let mut client = server.client();
    let before = now_ms();
    let id = client.call("IDGEN.SNOW").text();
    let decoded = client.call(["IDGEN.DECODE", &id, "leaf"]);
    assert!((before..=now_ms()).contains(&decoded.field("unix_ms").id()));
    assert!(decoded.field("worker").id() >= 1000);
    assert_eq!(
        client.call(["IDGEN.DECODE", &id]).field("layout").text(),
        "orders"
    );
}

#[test]
fn the_sequence_need_not_be_the_lowest_field() {
    let server = Idgen::new()
        .config("[layouts.sony]\npreset = 'sonyflake'\nworkers = '77'")
        .start();
    let ids = server.client().call("IDGEN.SNOW sony 1000").ids();
    assert_increasing(&ids);
    assert!(ids.iter().all(|id| id & 0xffff == 77));
    let layouts = server.client().call("IDGEN.LAYOUTS");
    for (name, shards) in [("sony", 1), ("standard", 2048)] {
        let mut layouts = layouts.items().iter();
        let layout = layouts.find(|layout| layout.field("name").text() == name);
        assert_eq!(layout.unwrap().field("even_shards").int(), shards);
    }
}

#[test]
fn two_names_for_one_shape_never_collide() {
    let server = Idgen::new().config("[layouts.twin]\npreset = 'js'").start();
    let mut client = server.client();
    assert_distinct(
        &["js", "twin"]
            .map(|name| client.call(["IDGEN.SNOW", name, "40000"]).ids())
            .concat(),
    );
}

#[test]
fn more_restarts_than_worker_ids_do_not_use_them_up() {
    let mut server = Idgen::new()
        .config(&own("time:41 worker:1 sequence:12", "1ms", ""))
        .start();
    let mut ids = Vec::new();
    for _ in 0..6 {
        ids.extend(server.client().ids("IDGEN.SNOW own", 10));
        server.restart();
    }
    assert_increasing(&ids);
}

#[test]
fn a_name_is_pinned_to_its_shape() {
    let idgen = Idgen::new();
    idgen
        .clone()
        .config(&own("time:41 worker:10 sequence:12", "1ms", ""))
        .start()
        .stop();
    for (fields, tick) in [
        ("time:41 worker:12 sequence:10", "1ms"),
        ("time:41 worker:10 sequence:12", "2ms"),
    ] {
        assert_has(
            idgen.clone().config(&own(fields, tick, "")).refusal(),
            "'own'",
        );
    }
}

#[test]
fn a_layout_that_cannot_work_is_refused_at_start() {
    let usual = "time:41 worker:10 sequence:12";
    let cases = [
        (own("time:41 worker:12 sequence:12", "1ms", ""), "64 bits"),
        (
            own("worker:10 time:41 sequence:12", "1ms", ""),
            "first field",
        ),
        (own("time:41 worker:10", "1ms", ""), "sequence"),
        (own("time:41 worker sequence:12", "1ms", ""), "worker"),
        (own(usual, "0ms", ""), "tick"),
        (own(usual, "1ms", "workers = '0-1024'"), "0-1023"),
        (own(usual, "1ms", "colour = 'red'"), "colour"),
        ("[layouts.own]\npreset = 'leaf'".into(), "workers"),
        ("[layouts.own]\npreset = 'nowhere'".into(), "nowhere"),
        ("[layouts.1st]\npreset = 'js'".into(), "letter"),
        ("default_layout = 'twitter'".into(), "decoded"),
    ];
    for (config, cause) in cases {
        assert_has(Idgen::new().config(&config).refusal(), cause);
    }
}

#[test]
fn an_epoch_may_be_milliseconds_or_a_date() {
    let decode = |epoch: &str| {
        let config = own("time:41 worker:10 sequence:12", "1ms", "")
            .replace("'2015-01-01T00:00:00Z'", epoch);
        Idgen::new().config(&config).run("decode --layout own 0")
    };
    for (epoch, time) in [
        ("1288834974657", "2010-11-04T01:42:54.657Z"),
        ("'1288834974657'", "2010-11-04T01:42:54.657Z"),
        ("2015-01-01", "2015-01-01T00:00:00.000Z"),
        ("2015-01-01T01:00:00+01:00", "2015-01-01T00:00:00.000Z"),
    ] {
        assert_has(decode(epoch).success(), time);
    }
    assert_has(decode("1288834974").refusal(), "write 1288834974000");
    assert_has(decode("true").refusal(), "epoch is a time");
}

#[test]
fn a_spent_layout_is_kept_for_decoding_but_cannot_be_the_default() {
    let spent = own("time:20 worker:10 sequence:12", "1s", "");
    let server = Idgen::new().config(&spent).start();
    let mut client = server.client();
    assert_has(
        client.call("IDGEN.DECODE 4194304 own"),
        "2015-01-01T00:00:01",
    );
    client
        .call("IDGEN.SNOW own")
        .fails("ERR", "ran out of time");
    let as_default = Idgen::new().config(&format!("default_layout = 'own'\n{spent}"));
    assert_has(as_default.refusal(), "only has IDs from");
}

#[test]
fn a_site_that_a_layout_has_no_worker_id_for_serves_everything_else() {
    let on_site = |site: &str| {
        let idgen = Idgen::new().flags(&format!("--store sqlite://ids.db --site {site}"));
        idgen.run("init").success();
        idgen
    };
    let idgen = on_site("40/64");
    let server = idgen.start();
    let mut client = server.client();
    assert_eq!(client.call("IDGEN.SNOW").id() >> 12 & 1023, 40);
    client
        .call("IDGEN.SNOW js")
        .fails("ERR", "site 40/64 owns none");
    let narrowed = "default_layout = 'few'\n[layouts.few]\npreset = 'standard'\nworkers = '0-9'";
    assert_has(idgen.config(narrowed).refusal(), "site 40/64 owns none");

    let server = on_site("2000/4000").start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order").id(), 2000);
    client
        .call("IDGEN.SNOW")
        .fails("ERR", "site 2000/4000 owns none");
}
