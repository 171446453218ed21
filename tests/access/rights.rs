//! Rights go by what a request does, not by its name.

use testkit::{Reply, assert_lacks};

use crate::teams::{self, log_in, section, with_config};

#[test]
fn a_draw_creates_a_tag_only_for_a_user_who_may_create() {
    let mut server = teams::settings().start();
    let mut drawer = log_in(&server, "drawer");
    for reply in drawer.pipeline(["INCR billing:a", "INCR billing:a", "HINCRBY billing a 5"]) {
        reply.fails("NOPERM", "needs the right 'create'");
    }
    assert_eq!(drawer.call("DBSIZE").int(), 0);
    assert_eq!(log_in(&server, "billing").call("INCR billing:a").int(), 1);
    // The tag is now in the store, and not in memory.
    server.restart();
    let replies = log_in(&server, "drawer").pipeline(["INCR billing:a", "HINCRBY billing a 1"]);
    assert_eq!(replies, [Reply::Int(2), Reply::Int(3)]);
}

#[test]
fn each_tag_of_a_pipeline_is_checked() {
    let server = teams::settings().start();
    let mut billing = log_in(&server, "billing");
    billing.call("INCR billing:a").id();
    let mut admin = server.client();
    admin.call(["AUTH", teams::ADMIN]).ok();
    admin.call("INCR payroll:a").id();
    for command in ["INCR _", "INCRBY _ 5", "GET _"] {
        let replies =
            billing.pipeline(["billing:a", "payroll:a"].map(|tag| command.replace('_', tag)));
        assert!(!replies[0].is_error());
        replies[1].fails("NOPERM", "payroll:a");
    }
    assert_eq!(admin.call("INCR payroll:a").id(), 2);
}

#[test]
fn what_seeded_a_tag_can_be_repeated_without_the_right_to_change() {
    let server = teams::settings().start();
    let seeds = [
        "SETNX billing:a 100",
        "IDGEN.RAISE billing:b 100",
        "IDGEN.CREATE billing:c START 100",
    ];
    for user in ["creator", "creator", "drawer"] {
        let replies = log_in(&server, user).pipeline(seeds);
        assert!(!replies.iter().any(Reply::is_error), "{replies:?}");
    }
    let reply = log_in(&server, "creator").call("IDGEN.RAISE billing:b 101");
    reply.fails("NOPERM", "needs the right 'change'");
}

#[test]
fn raising_a_period_changes_its_tag_and_drawing_from_a_new_one_creates_nothing() {
    let server = teams::settings().start();
    let mut creator = log_in(&server, "creator");
    creator
        .call("IDGEN.CREATE billing:f FORMAT {yyyy}-{n}")
        .ok();
    let raise = "IDGEN.RAISE billing:f 7 AT 2020-01-01";
    creator.call(raise).fails("NOPERM", "'change'");
    log_in(&server, "changer").call(raise).ok();
    let ids = log_in(&server, "drawer").pipeline([
        "IDGEN.SEG billing:f AT 2020-01-01",
        "IDGEN.SEG billing:f AT 2021-01-01",
    ]);
    assert_eq!(ids, ["2020-8", "2021-1"].map(Reply::bulk));
}

#[test]
fn a_script_may_finish_creating_a_tag_but_not_change_it_later() {
    let server = with_config(&section("app", "'a*'", "'draw', 'create'")).start();
    let mut app = log_in(&server, "app");
    let script = "redis.call('INCR', KEYS[1]) return redis.call('SET', KEYS[1], ARGV[1])";
    app.call(["EVAL", script, "1", "a", "100"]).ok();
    app.call(["EVAL", script, "1", "a", "200"])
        .fails("NOPERM", "'change'");
    assert_eq!(app.call("GET a").text(), "100");
}

#[test]
fn one_refused_tag_stops_all_of_an_mset_or_a_script() {
    let server = teams::settings().start();
    let mut billing = log_in(&server, "billing");
    let script = "redis.call('INCR', KEYS[1]) return redis.call('INCR', KEYS[2])";
    billing
        .call(["EVAL", script, "2", "billing:a", "other"])
        .fails("NOPERM", "tag 'other'");
    billing
        .call("MSET billing:a 1 other 1")
        .fails("NOPERM", "tag 'other'");
    assert_eq!(log_in(&server, "admin").call("DBSIZE").int(), 0);
}

#[test]
fn a_tag_that_a_restore_may_have_forgotten_never_seems_new_to_a_script() {
    let idgen = teams::settings();
    idgen.run("init").success();
    idgen.run("raise --ids 1000 --time 1s").success();
    let server = idgen.start();
    let exists = [
        "EVAL",
        "return redis.call('EXISTS', KEYS[1])",
        "1",
        "billing:a",
    ];
    log_in(&server, "drawer")
        .call(exists)
        .fails("NOPERM", "'create'");
    assert_eq!(log_in(&server, "billing").call(exists).int(), 1);
}

#[test]
fn lists_and_counts_have_only_the_users_tags() {
    let patterns = "'exact', 'billing:*', '*:[0-9]'";
    let users = section("app", patterns, "") + &section("admin", "'*'", "'create'");
    let server = with_config(&users).start();
    let own = ["billing:", "billing:a", "exact", "shard:7"];
    let others = ["Billing:a", "billing", "exactly", "shard:77"];
    let seeds = own.iter().chain(&others).map(|tag| format!("SET {tag} 1"));
    log_in(&server, "admin").pipeline(seeds);

    let mut app = log_in(&server, "app");
    assert_eq!(app.call("KEYS *").texts(), own);
    assert_eq!(app.call("SCAN 0 COUNT 100").items()[1].texts(), own);
    assert_eq!(app.call("DBSIZE").int(), 4);
    let info = app.call("INFO").text();
    assert_lacks(&info, "keys=");
    assert_lacks(&info, "tags_in_memory");
    assert_eq!(log_in(&server, "admin").info("tags_in_memory"), "8");
}
