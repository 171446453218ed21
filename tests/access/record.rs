//! The record of changes in the log.

use serde_json::Value;
use testkit::{Request, Server, assert_has, assert_lacks};

use crate::teams::{self, log_in};

fn entries(server: &Server) -> Vec<Value> {
    let log = server.log();
    let lines = log.lines().map(|line| serde_json::from_str(line).unwrap());
    lines
        .filter(|line: &Value| line["after"].is_string())
        .collect()
}

#[test]
fn each_change_is_logged_with_its_user_and_the_row_before_and_after() {
    let mut server = teams::settings().flags("--log-format json").start();
    let mut client = log_in(&server, "billing");
    let own = client.call("CLIENT INFO").text();
    client.pipeline([
        "IDGEN.CREATE billing:a START 10 STEP 5",
        "SET billing:a 20",
        "IDGEN.RAISE billing:a 30",
        "IDGEN.ALTER billing:a MAX 99",
        "MSET billing:a 40 billing:b 7",
        "EVAL redis.call('SET',KEYS[1],50) 1 billing:a",
        "WATCH billing:b",
        "MULTI",
        "SET billing:b 8",
        "EXEC",
        "IDGEN.CREATE billing:f STEP 5 FORMAT {yyyy}-{n}",
        "IDGEN.RAISE billing:f 3 AT 2020-01-01",
        // None of these belongs in the record.
        "INCR billing:c",
        "EVAL redis.call('INCR',KEYS[1]) 1 billing:a",
        "EVAL redis.call('SET',KEYS[1],60)error() 1 billing:a",
        "MSET billing:a 70 billing:b 1",
        "IDGEN.RAISE billing:a 30",
        "SETNX billing:a 80",
        "SET other 1",
    ]);
    server.stop();

    let mut lines = Vec::new();
    for entry in entries(&server) {
        let text = |field: &str| entry[field].as_str().unwrap_or("-");
        assert_eq!(text("user"), "billing");
        assert!(
            own.contains(&format!(" addr={} ", text("client"))),
            "{entry}"
        );
        let fields = ["message", "tag", "period", "before", "after"].map(text);
        lines.push(
            fields
                .join(" | ")
                .replace("a tag was ", "")
                .replace("billing:", ""),
        );
    }
    let a = |value, more| format!("max_id {value}, floor {value}, START 10 STEP 5{more}");
    let b = |value, more| format!("max_id {value}, floor {value}, START 1 STEP 1000{more}");
    let new_a = "max_id 9, floor 0, START 10 STEP 5";
    let new_f = "max_id 0, floor 0, START 1 STEP 5 FORMAT \"{yyyy}-{n}\" TZ UTC";
    let expected = [
        format!("created | a | - | - | {new_a}"),
        format!("changed | a | - | {new_a} | {}", a(20, "")),
        format!("changed | a | - | {} | {}", a(20, ""), a(30, "")),
        format!("changed | a | - | {} | {}", a(30, ""), a(30, " MAX 99")),
        format!(
            "changed | a | - | {} | {}",
            a(30, " MAX 99"),
            a(40, " MAX 99")
        ),
        format!("created | b | - | - | {}", b(7, "")),
        format!(
            "changed | a | - | {} | {}",
            a(40, " MAX 99"),
            a(50, " MAX 99 STRICT")
        ),
        format!("changed | b | - | {} | {}", b(7, ""), b(7, " STRICT")),
        format!(
            "changed | b | - | {} | {}",
            b(7, " STRICT"),
            b(8, " STRICT")
        ),
        format!("created | f | - | - | {new_f}"),
        "changed | f | 2020 | - | max_id 3, floor 3".into(),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn scripts_that_share_a_commit_share_a_line_and_leave_no_change_out() {
    let mut server = teams::settings().flags("--log-format json").start();
    let mut client = log_in(&server, "billing");
    client.call("SET billing:a 0").ok();
    let script = "EVAL redis.call('SET',KEYS[1],redis.call('GET',KEYS[1])+1) 1 billing:a";
    client.pipeline([script; 100]);
    server.stop();

    let entries = entries(&server);
    assert!(entries.len() < 50, "{entries:?}");
    for pair in entries.windows(2) {
        assert_eq!(pair[0]["after"], pair[1]["before"]);
    }
    assert_has(&entries[entries.len() - 1]["after"], "max_id 100,");
}

#[test]
fn a_refused_set_that_raises_the_floor_is_logged() {
    let server = teams::settings().start();
    let mut client = log_in(&server, "billing");
    client.pipeline(["INCRBY billing:a 10"]);
    client
        .call("SET billing:a 5")
        .fails("ERR", "may have reached");
    server.wait_for_log("floor 5");
}

#[test]
fn hanging_up_does_not_hide_a_change_and_a_name_cannot_forge_a_line() {
    let server = teams::settings().start();
    let tag = "billing:\" user=\"admin";
    log_in(&server, "billing").send(["SET", tag, "5"].encode());
    assert_lacks(server.wait_for_log("a tag was created"), " user=\"admin");
}

#[test]
#[cfg(feature = "services")]
fn a_change_whose_commit_is_not_answered_is_logged_as_uncertain() {
    let database = testkit::services::Database::postgres();
    let proxy = testkit::Proxy::to(database.server().port());
    let idgen = teams::settings().flag("--store", database.url_via(proxy.port()));
    let server = idgen.flags("--init").start();
    let mut client = log_in(&server, "billing");
    for (request, tag) in [("SET", "billing:a"), ("MSET", "billing:b")] {
        testkit::eventually("the store answers", || {
            !client.call(format!("IDGEN.RAISE {tag} 1")).is_error()
        });
        // PostgreSQL is sent numbers as bytes, and only the write of the row has these.
        let number = u32::from_be_bytes(*b"WXYZ");
        proxy.lose_replies_from("WXYZ");
        assert!(client.call(format!("{request} {tag} {number}")).is_error());
        let line = server.wait_for_log(&format!("unless its commit was lost tag=\"{tag}\""));
        assert_has(line, &format!("after=\"max_id {number}"));
        proxy.heal();
    }
}
