//! Reading IDs, with a server and without.

use crate::layouts::own;
use crate::support::{Idgen, Outcome, Reply, Server, assert_has};

/// Layout, ID, time, and the other fields.
const EXAMPLES: [(&str, &str, &str, &str); 9] = [
    (
        "twitter",
        "1785223470585921538",
        "2024-04-30T08:23:37.892Z",
        "datacenter 27 worker 12 sequence 2",
    ),
    (
        "leaf",
        "1256557484213448722",
        "2020-05-02T12:13:44.602Z",
        "worker 619 sequence 18",
    ),
    (
        "discord",
        "175928847299117063",
        "2016-04-30T11:18:25.796Z",
        "worker 1 process 0 sequence 7",
    ),
    (
        "instagram",
        "2384288897814875714",
        "2020-08-26T13:43:27.313Z",
        "shard 2675 sequence 578",
    ),
    (
        "sonyflake",
        "133591991580950539",
        "2017-03-10T14:37:12.030Z",
        "sequence 5 worker 11",
    ),
    (
        "sonyflake2",
        "52908628377927691",
        "2026-01-01T00:00:00.000Z",
        "sequence 5 worker 11",
    ),
    (
        "mastodon",
        "111411200000000009",
        "2023-11-14T22:13:20.000Z",
        "sequence 9",
    ),
    (
        "standard",
        "4194316293",
        "2025-01-01T00:00:01.000Z",
        "worker 3 sequence 5",
    ),
    (
        "js",
        "126025733",
        "2025-01-01T00:01:00.000Z",
        "worker 3 sequence 5",
    ),
];

/// The version 7 example of RFC 9562.
const UUID: &str = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";

#[test]
fn each_known_layout_is_decoded() {
    let server = Server::start();
    let mut client = server.client();
    for (layout, id, time, fields) in EXAMPLES {
        let unix_ms = time.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let expected = format!("[layout {layout} time {time} unix_ms {unix_ms} {fields}");
        let reply = client.call(["IDGEN.DECODE", id, layout]).to_string();
        let before_warning = reply.split(" warning ").next().unwrap();
        assert_eq!(before_warning.trim_end_matches(']'), expected);
    }
}

#[test]
fn without_a_layout_the_id_suggests_one() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(
        client.call("IDGEN.DECODE 126025733").field("layout").text(),
        "js"
    );
    assert_eq!(
        client
            .call("IDGEN.DECODE 9007199254740992")
            .field("layout")
            .text(),
        "standard"
    );
    client
        .call("IDGEN.DECODE 9007199254740991")
        .fails("ERR", "layout");
    client
        .call("IDGEN.DECODE 9000000000000000000")
        .fails("ERR", "layout");
    assert_has(
        client
            .call("IDGEN.DECODE 9000000000000000000 standard")
            .field("time"),
        "2092",
    );
    for uuid in [UUID.into(), UUID.to_uppercase()] {
        assert_eq!(
            client.call(["IDGEN.DECODE", &uuid]).field("time").text(),
            "2022-02-22T19:22:22.000Z"
        );
    }
}

#[test]
fn what_is_no_id_of_the_layout_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client
        .call("IDGEN.DECODE 9007199254740992 js")
        .fails("ERR", "53 bits");
    client
        .call("IDGEN.DECODE 1 nowhere")
        .fails("ERR", "nowhere");
    for id in ["-1", "1.5", "text", "", "18446744073709551616", &UUID[1..]] {
        client
            .call(["IDGEN.DECODE", id])
            .fails("ERR", "is not a UUID or a whole number");
    }
}

#[test]
fn a_range_includes_both_ends() {
    let server = Server::start();
    let mut client = server.client();
    let bounds = [1000_u64 << 22, (2001 << 22) - 1].map(Reply::bulk);
    for span in [
        "1735689601000 1735689602000",
        "2025-01-01T00:00:01Z 2025-01-01T01:00:02+01:00",
    ] {
        assert_eq!(client.call(format!("IDGEN.RANGE {span}")).items(), bounds);
        assert_eq!(
            client.call(format!("IDGEN.RANGE {span} js")).items(),
            [1 << 21, (3 << 21) - 1].map(Reply::Int)
        );
    }
    for (layout, id, time, _) in EXAMPLES {
        let range = client.call(["IDGEN.RANGE", time, time, layout]).ids();
        assert!(
            (range[0]..=range[1]).contains(&id.parse().unwrap()),
            "{layout}"
        );
    }
    for (span, cause) in [
        ("1735689602000 1735689601000", "before it begins"),
        ("yesterday today", "neither Unix milliseconds nor a time"),
        ("0 1000", "only has IDs from"),
        ("1735689601000 1735689602000 nowhere", "unknown layout"),
    ] {
        client
            .call(format!("IDGEN.RANGE {span}"))
            .fails("ERR", cause);
    }
}

#[test]
fn the_decode_subcommand_needs_no_server_or_store() {
    let idgen = Idgen::new();
    for (layout, id, time, _) in EXAMPLES {
        assert_has(
            idgen
                .run(&format!("decode --layout {layout} {id}"))
                .success(),
            time,
        );
    }
    let from_arguments = idgen.run(&format!("decode 126025733 {UUID}")).success();
    assert_has(&from_arguments, "2025-01-01T00:01:00.000Z");
    assert_has(&from_arguments, "2022-02-22T19:22:22.000Z");
    let lines = format!("126025733\r\n\n {UUID}");
    assert_eq!(
        Outcome::of(&mut idgen.command("decode"), lines).success(),
        from_arguments
    );
    assert_eq!(idgen.home().read_dir().unwrap().count(), 0);
}

#[test]
fn the_decode_subcommand_knows_configured_layouts() {
    let idgen = Idgen::new().config(&own("time:32 rack:4 sequence:4", "1s", ""));
    let decoded = idgen.run("decode --layout own 256").success();
    assert_has(&decoded, "2015-01-01T00:00:01.000Z");
    assert_has(&decoded, "rack");
}

#[test]
fn the_decode_subcommand_names_a_bad_line_and_reads_on() {
    let outcome = Outcome::of(
        &mut Idgen::new().command("decode"),
        b"nonsense\n\xff\n126025733\n",
    );
    assert_eq!(outcome.code, Some(1));
    assert_has(outcome.stderr, "nonsense");
    assert_has(outcome.stdout, "2025-01-01T00:01:00.000Z");
}

#[test]
fn a_number_that_is_unlikely_to_be_a_snowflake_gets_a_warning_after_its_fields() {
    let server = Server::start();
    let mut client = server.client();
    let small = client.call("IDGEN.DECODE 1042");
    assert_eq!(small.field("sequence").int(), 1042);
    assert_has(small.field("warning"), "unlikely to be a snowflake");
    assert_has(
        Idgen::new().run("decode 1042").success(),
        "unlikely to be a snowflake",
    );
    let version_2 = client.call("IDGEN.DECODE 52908628377927691 sonyflake");
    assert_has(version_2.field("warning"), "sonyflake2");
    let real = client.call("IDGEN.SNOW").text();
    assert!(
        !client
            .call(["IDGEN.DECODE", &real])
            .map()
            .contains_key("warning")
    );
}

#[test]
fn a_range_of_dates_covers_their_whole_days() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(
        client.call("IDGEN.RANGE 2027-01-01 2027-01-31"),
        client.call("IDGEN.RANGE 2027-01-01T00:00:00Z 2027-01-31T23:59:59.999Z")
    );
    assert_eq!(
        client.call("IDGEN.RANGE 2027-01-01 2027-01-01").ids().len(),
        2
    );
}
