//! `AT`, which picks a formatted tag's period by a document's own date.

use std::collections::HashMap;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Idgen, Reply, Server};

/// Takes one ID at each time in turn, and expects the text beside it.
#[track_caller]
fn expect(client: &mut Client, tag: &str, timeline: &[(&str, &str)]) {
    for (time, id) in timeline {
        let reply = client.call(["IDGEN.SEG", tag, "AT", time]);
        assert_eq!(reply.text(), *id, "{tag} at {time}");
    }
}

#[cfg(feature = "services")]
#[test]
fn a_series_is_taken_over_in_mid_year_and_the_next_year_begins_at_1() {
    let mut clock = crate::support::FakeClock::at("2027-06-15T12:00:00Z");
    let server = Idgen::new().clock(&clock).start();
    let mut client = server.client();
    client
        .call("IDGEN.CREATE invoice FORMAT F-{yyyy}-{n:5}")
        .ok();
    client.call("IDGEN.RAISE invoice 812").ok();
    client.call("IDGEN.RAISE invoice 1650 AT 2026-12-31").ok();
    assert_eq!(client.call("IDGEN.SEG invoice").text(), "F-2027-00813");
    expect(&mut client, "invoice", &[("2026-12-30", "F-2026-01651")]);
    assert_eq!(client.call("GET invoice").text(), "F-2027-00813");

    clock.set("2028-01-02T08:00:00Z");
    assert_eq!(client.call("IDGEN.SEG invoice").text(), "F-2028-00001");
    expect(&mut client, "invoice", &[("2027-12-31", "F-2027-00814")]);
    assert_eq!(client.call("IDGEN.SEG invoice").text(), "F-2028-00002");
}

#[test]
fn counts_pipelines_and_info_follow_the_time_even_for_a_tag_not_in_memory() {
    let mut server = Server::start();
    server.client().call("IDGEN.CREATE a FORMAT {yy}-{n}").ok();
    server.restart();
    let mut client = server.client();
    let years = ["2001", "2001", "2002", "2001"];
    assert_eq!(
        client.pipeline(years.map(|year| format!("idgen.seg a at {year}-05-05"))),
        ["01-1", "01-2", "02-1", "01-3"].map(Reply::bulk)
    );
    let batch = client.call("IDGEN.SEG a 2 AT 1020556800000");
    assert_eq!(batch.texts(), ["02-2", "02-3"]);
    client.call("IDGEN.RAISE a 70 AT 2002-01-01").ok();

    let info = client.call("IDGEN.INFO a AT 2002-12-31");
    assert_eq!(info.field("floor").id(), 70);
    assert_eq!(info.field("last_id").text(), "02-3");
    for unused in ["IDGEN.INFO a", "IDGEN.INFO a AT 2003-01-01"] {
        let info = client.call(unused);
        assert_eq!(
            (info.field("floor").id(), info.field("max_id").id()),
            (0, 0)
        );
    }
}

#[test]
fn a_raise_of_an_old_period_reaches_the_buffer_of_another_node() {
    let idgen = Idgen::new();
    let nodes = [idgen.start(), idgen.start()];
    let [mut one, mut other] = nodes.each_ref().map(Server::client);
    one.call("IDGEN.CREATE a FORMAT {yyyy}-{n}").ok();
    expect(
        &mut other,
        "a",
        &[("2001-01-01", "2001-1"), ("2002-01-01", "2002-1")],
    );
    one.call("IDGEN.RAISE a 812 AT 2001-06-01").ok();
    expect(
        &mut other,
        "a",
        &[("2001-01-01", "2001-813"), ("2002-01-01", "2002-2")],
    );
}

#[test]
fn fiscal_years_and_weeks_change_at_midnight_in_the_tags_zone() {
    let mut server = Server::start();
    let mut client = server.client();
    let creations = [
        "india FORMAT {fyy}-{fyy+1}/{n} TZ Asia/Kolkata YEARSTART 04-01",
        "usa FORMAT FY{fyyyy+1}Q{Q}-{n} TZ America/Los_Angeles YEARSTART 10-01",
        "auckland FORMAT {gggg}W{ww}-{n} TZ Pacific/Auckland",
        "newyork FORMAT {gggg}W{ww}-{n} TZ America/New_York",
    ];
    for creation in creations {
        client.call(format!("IDGEN.CREATE {creation}")).ok();
    }
    server.restart();
    let mut client = server.client();
    let india = [
        ("2027-03-31T18:29:59.999Z", "26-27/1"),
        ("2027-03-31T18:30:00Z", "27-28/1"),
        ("2027-03-31", "26-27/2"),
        ("2027-04-01", "27-28/2"),
    ];
    // Its year ends in summer time, and its first quarter in winter time.
    let usa = [
        ("2027-10-01T06:59:59.999Z", "FY2027Q4-1"),
        ("2027-10-01T07:00:00Z", "FY2028Q1-1"),
        ("2028-01-01T07:59:59.999Z", "FY2028Q1-2"),
        ("2028-01-01T08:00:00Z", "FY2028Q2-1"),
        ("2027-10-01", "FY2028Q1-3"),
    ];
    // Week 13 has an hour more, since summer time ends on its Sunday.
    let auckland = [
        ("2027-01-03T10:59:59.999Z", "2026W53-1"),
        ("2027-01-03T11:00:00Z", "2027W01-1"),
        ("2027-03-28T11:00:00Z", "2027W13-1"),
        ("2027-04-04T11:59:59.999Z", "2027W13-2"),
        ("2027-04-04T12:00:00Z", "2027W14-1"),
    ];
    // Week 10 has an hour less.
    let newyork = [
        ("2027-01-04T04:59:59.999Z", "2026W53-1"),
        ("2027-01-04", "2027W01-1"),
        ("2027-03-08T04:59:59.999Z", "2027W09-1"),
        ("2027-03-14T23:59:59-04:00", "2027W10-1"),
        ("2027-03-15T04:00:00Z", "2027W11-1"),
    ];
    expect(&mut client, "india", &india);
    expect(&mut client, "usa", &usa);
    expect(&mut client, "auckland", &auckland);
    expect(&mut client, "newyork", &newyork);

    let info = client.call("IDGEN.INFO india");
    assert_eq!(info.field("yearstart").text(), "04-01");
    let again = format!("IDGEN.CREATE {}", creations[0]);
    client.call(again.as_str()).ok();
    let other_start = client.call(again.replace("04-01", "07-01"));
    other_start.fails("ERR", "YEARSTART 04-01");
}

#[test]
fn a_bad_time_names_its_cause_and_uses_no_number() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE daily FORMAT {MM}{dd}-{n}").ok();
    client.call("IDGEN.CREATE hourly FORMAT {HH}-{n}").ok();
    assert_eq!(client.call("INCR plain").id(), 1);
    let cases = [
        ("daily", "AT 2027-02-29", "2027-02-29 does not exist"),
        ("daily", "AT 2027-13-01", "2027-13-01 does not exist"),
        ("daily", "AT 2027-02-29T10:00:00Z", "a time that exists"),
        ("daily", "AT 2027-03-01T10:00:00", "has an offset"),
        ("daily", "AT 27-03-01", "a date such as"),
        ("daily", "AT 01.03.2027", "a date such as"),
        ("daily", "AT 20270301", "too small to be Unix milliseconds"),
        (
            "daily",
            "AT 1803859200",
            "too small to be Unix milliseconds",
        ),
        ("daily", "AT 1803859200000000", "year is from 1900"),
        ("daily", "AT 0227-03-01", "year is from 1900"),
        ("daily", "AT", "AT needs a value"),
        ("daily", "AT 2027-03-01 AT 2027-03-01", "given twice"),
        ("daily", "AT 2027-03-01 soon", "'soon' is none of AT"),
        ("hourly", "AT 2027-03-01", "a date is not enough"),
        ("plain", "AT 2027-03-01", "no FORMAT"),
        ("absent", "AT 2027-03-01", "IDGEN.CREATE"),
    ];
    // The second time, no tag is in memory.
    for _ in 0..2 {
        let mut client = server.client();
        for (tag, words, cause) in cases {
            for command in ["SEG TAG", "SEG TAG 2", "RAISE TAG 50", "INFO TAG"] {
                let request = format!("IDGEN.{} {words}", command.replace("TAG", tag));
                client.call(request).fails("ERR", cause);
            }
        }
        server.restart();
    }
    let mut client = server.client();
    let script = "return redis.call('IDGEN.RAISE', KEYS[1], 50, 'AT', '2027-03-01')";
    client
        .call(["EVAL", script, "1", "plain"])
        .fails("ERR", "no AT");
    expect(&mut client, "daily", &[("2027-03-01", "0301-1")]);
    expect(&mut client, "hourly", &[("2027-03-01T00:00:00Z", "00-1")]);
    assert_eq!(client.call("INCR plain").id(), 2);
    assert_eq!(client.call("EXISTS absent").int(), 0);
}

#[test]
fn a_year_start_that_cannot_work_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    for (options, cause) in [
        ("FORMAT {fyy}-{n}", "needs YEARSTART"),
        (
            "FORMAT {yyyy}-{n} YEARSTART 04-01",
            "always the calendar year",
        ),
        ("YEARSTART 04-01", "YEARSTART needs FORMAT"),
        ("FORMAT {fyy}-{n} YEARSTART 02-29", "that every year has"),
        ("FORMAT {fyy}-{n} YEARSTART 4-1", "such as 04-01"),
        ("FORMAT {fyy}-{n} YEARSTART 04-01T00", "such as 04-01"),
        ("FORMAT {fyy+2}-{n} YEARSTART 04-01", "{fyy+1}"),
    ] {
        client
            .call(format!("IDGEN.CREATE a {options}"))
            .fails("ERR", cause);
    }
    assert_eq!(client.call("EXISTS a").int(), 0);
}

/// The nodes keep so few tags in memory that periods come and go, and one of them crashes.
#[test]
fn no_sequence_of_times_gives_one_text_twice() {
    const FORMATS: [&str; 8] = [
        "{n}",
        "{yy}{n}",
        "{n}{yy}",
        "{MM}{n:2}{dd}",
        "{dd}{HH}{n:1} TZ Europe/Berlin",
        "{yyyy}{ww}{n}",
        "{n}{Q}",
        "{fyy}{n:2}{fyy+1} YEARSTART 10-31 TZ America/Havana",
    ];
    const YEARS: [&str; 4] = ["1927", "2024", "2027", "2127"];
    const TIMES: [&str; 5] = ["01-01T01", "10-31T00", "10-31T01", "10-31T04", "12-31T23"];
    let idgen = Idgen::new().flags("--max-tags 16");
    let mut nodes = [idgen.start(), idgen.start()];
    for (tag, format) in FORMATS.iter().enumerate() {
        let create = format!("IDGEN.CREATE {tag} STEP 7 FORMAT {format}");
        nodes[0].client().call(create).ok();
    }
    let (mut rng, mut issued) = (SmallRng::seed_from_u64(1), HashMap::new());
    for round in 0..12 {
        let mut draw = || {
            let (tag, count) = (rng.random_range(0..FORMATS.len()), rng.random_range(1..40));
            let (year, time) = (YEARS.choose(&mut rng), TIMES.choose(&mut rng));
            let at = format!("{}-{}:30:00Z", year.unwrap(), time.unwrap());
            (tag, format!("IDGEN.SEG {tag} {count} AT {at}"))
        };
        let (tags, requests): (Vec<_>, Vec<_>) = (0..60).map(|_| draw()).unzip();
        let replies = nodes[round % 2].client().pipeline(requests.clone());
        for ((tag, request), reply) in tags.into_iter().zip(requests).zip(replies) {
            for text in reply.texts() {
                let earlier = issued.insert((tag, text.clone()), request.clone());
                assert_eq!(earlier, None, "{text} came from {request} too");
            }
        }
        if round == 6 {
            nodes[0].crash_and_restart();
        }
    }
}
