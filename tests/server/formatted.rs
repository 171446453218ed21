//! Tags such as `INV-20270102-000042`.

use crate::support::{Reply, Server};

#[test]
fn a_number_is_padded_and_never_cut() {
    let mut server = Server::start();
    let mut client = server.client();
    client
        .call(["IDGEN.CREATE", "ticket", "FORMAT", "№ {n:2}/A"])
        .ok();
    assert_eq!(client.call("IDGEN.SEG ticket"), Reply::bulk("№ 01/A"));
    assert_eq!(
        client.call("IDGEN.SEG ticket 99").texts()[97..],
        ["№ 99/A", "№ 100/A"]
    );
    server.restart();
    assert_eq!(
        server.client().pipeline(["IDGEN.SEG ticket"; 2]),
        ["№ 101/A", "№ 102/A"].map(Reply::bulk)
    );
}

#[test]
fn only_seg_reads_a_formatted_tag() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE invoice FORMAT {yyyy}-{n}").ok();
    client.call("INCR invoice").fails("ERR", "IDGEN.SEG");
    client.call("INCRBY invoice 5").fails("ERR", "IDGEN.SEG");
    client.call("SET invoice 5").fails("ERR", "formatted");
    client
        .call("IDGEN.CREATE invoice FORMAT {yy}-{n}")
        .fails("ERR", "{yyyy}-{n}");
    assert!(client.call("IDGEN.SEG invoice").text().ends_with("-1"));
}

#[test]
fn a_series_is_taken_over_by_a_raise() {
    let server = Server::start();
    let mut client = server.client();
    client
        .call("IDGEN.CREATE invoice FORMAT A{n} MAX 9999")
        .ok();
    client
        .call("IDGEN.RAISE invoice 10000")
        .fails("ERR", "MAX of 9999");
    for next in ["A813", "A814"] {
        client.call("IDGEN.RAISE invoice 812").ok();
        assert_eq!(client.call("IDGEN.SEG invoice").text(), next);
    }
    assert_eq!(client.call("IDGEN.INFO invoice").field("floor").id(), 812);
}

#[test]
fn a_periods_counter_is_not_a_key() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE invoice FORMAT {yyyy}-{n}").ok();
    client.call("IDGEN.SEG invoice").text();
    assert_eq!(client.call("KEYS *").texts(), ["invoice"]);
    assert_eq!(
        client.call("SCAN 0 COUNT 100").items()[1].texts(),
        ["invoice"]
    );
    assert_eq!(client.call("DBSIZE").int(), 1);
}

#[cfg(feature = "services")]
mod dates {
    use crate::support::{FakeClock, Idgen, assert_distinct};

    /// Sets the clock to each time in turn, and expects the ID beside it.
    #[track_caller]
    fn expect(options: &str, timeline: &[(&str, &str)]) {
        let mut clock = FakeClock::at(timeline[0].0);
        let server = Idgen::new().clock(&clock).start();
        let mut client = server.client();
        client.call(format!("IDGEN.CREATE invoice {options}")).ok();
        for (time, id) in timeline {
            clock.set(time);
            assert_eq!(client.call("IDGEN.SEG invoice").text(), *id, "at {time}");
        }
    }

    #[test]
    fn numbering_restarts_at_midnight_and_resumes_if_the_clock_goes_back() {
        let timeline = [
            ("2030-12-31T23:59:00Z", "INV-20301231-000001"),
            ("2030-12-31T23:59:30Z", "INV-20301231-000002"),
            ("2031-01-01T00:00:00.010Z", "INV-20310101-000001"),
            ("2030-12-31T23:59:30Z", "INV-20301231-000003"),
            ("2031-01-01T12:00:00Z", "INV-20310101-000002"),
        ];
        expect("FORMAT INV-{yyyy}{MM}{dd}-{n:6}", &timeline);
    }

    #[test]
    fn midnight_is_the_zones_and_each_period_begins_at_start() {
        let timeline = [
            ("2030-06-01T14:59:00Z", "300601-100"),
            ("2030-06-01T15:00:01Z", "300602-100"),
            ("2030-06-02T00:00:01Z", "300602-101"),
        ];
        expect("FORMAT {yy}{MM}{dd}-{n} TZ Asia/Tokyo START 100", &timeline);
    }

    #[test]
    fn the_hour_that_daylight_saving_repeats_has_one_counter() {
        let timeline = [
            ("2030-03-31T00:30:00Z", "0331T01-1"),
            ("2030-03-31T01:30:00Z", "0331T03-1"),
            ("2030-10-27T00:30:00Z", "1027T02-1"),
            ("2030-10-27T01:30:00Z", "1027T02-2"),
            ("2030-10-27T02:30:00Z", "1027T03-1"),
        ];
        expect("FORMAT {MM}{dd}T{HH}-{n} TZ Europe/Berlin", &timeline);
    }

    #[test]
    fn a_date_that_comes_round_again_keeps_its_counter() {
        let timeline = [
            ("2030-01-05T12:00:00Z", "05-1"),
            ("2030-01-06T12:00:00Z", "06-1"),
            ("2030-02-05T12:00:00Z", "05-2"),
        ];
        expect("FORMAT {dd}-{n}", &timeline);
    }

    #[test]
    fn two_nodes_that_disagree_about_the_date_repeat_nothing() {
        let mut clocks = ["2030-06-01T23:55:00Z", "2030-06-02T00:05:00Z"].map(FakeClock::at);
        let idgen = Idgen::new();
        let nodes = clocks
            .each_ref()
            .map(|clock| idgen.clone().clock(clock).start());
        nodes[0]
            .client()
            .call("IDGEN.CREATE invoice FORMAT {MM}{dd}-{n} STEP 10")
            .ok();
        let mut ids = Vec::new();
        for (dates, steps) in [
            (["0601", "0602"], [600, 0]),
            (["0602", "0602"], [0, -600]),
            (["0602", "0601"], [0, 0]),
        ] {
            for (node, date) in nodes.iter().zip(dates) {
                let batch = node.client().call("IDGEN.SEG invoice 25").texts();
                assert!(batch.iter().all(|id| id.starts_with(date)), "{batch:?}");
                ids.extend(batch);
            }
            clocks
                .iter_mut()
                .zip(steps)
                .for_each(|(clock, seconds)| clock.step(seconds));
        }
        assert_distinct(&ids);
    }
}
