//! Changing the layout of a bare `IDGEN.SNOW`.

use crate::database::{Database, FILE, named_store};
use crate::support::{FakeClock, Idgen, Server, assert_distinct, assert_has, eventually};

fn layout(name: &str, epoch: &str) -> String {
    format!(
        "[layouts.{name}]\ntick = '1ms'\nepoch = '{epoch}'\n\
         fields = ['time:41', 'worker:10', 'sequence:12']\n"
    )
}

fn with_default(idgen: &Idgen, name: &str, epoch: &str) -> Idgen {
    let layout = layout(name, epoch);
    idgen
        .clone()
        .config(&format!("default_layout = '{name}'\n{layout}"))
}

fn snow(server: &Server) -> Vec<u64> {
    server.client().ids("IDGEN.SNOW", 100)
}

#[test]
fn a_default_that_would_reach_the_old_ids_is_refused_and_can_be_used_by_name() {
    let idgen = named_store();
    let mut old = with_default(&idgen, "old", "2020-01-01T00:00:00Z").start();
    snow(&old);
    old.stop();
    for epoch in [
        "2020-01-01T00:00:05Z",
        "2024-01-01T00:00:00Z",
        "2019-12-31T23:30:00Z",
    ] {
        let changed = with_default(&idgen, "new", epoch);
        assert_has(changed.refusal(), "'new' cannot become the default");
        assert_has(
            changed.run("check").refusal(),
            "'new' cannot become the default",
        );
    }
    let source = idgen.home().join(FILE);
    let config = format!(
        "default_layout = 'old'\n{}{}",
        layout("old", "2020-01-01T00:00:00Z"),
        layout("new", "2022-01-01T00:00:00Z")
    );
    let mut by_name = idgen.clone().config(&config).start();
    by_name.client().call("IDGEN.SNOW new").id();
    by_name.stop();

    let target = named_store();
    target
        .run(&format!("import sqlite://{}", source.display()))
        .success();
    let changed = with_default(&target, "new", "2022-01-01T00:00:00Z");
    assert_has(changed.refusal(), "'new' cannot become the default");
}

#[test]
fn a_store_that_names_no_default_adopts_only_one_that_is_safe() {
    let idgen = named_store();
    let old = with_default(&idgen, "old", "2020-01-01T00:00:00Z");
    let mut server = old.start();
    snow(&server);
    server.stop();
    Database::of(&idgen).execute("DELETE FROM idgen_entry WHERE key = 'default/layouts'");

    let changed = with_default(&idgen, "new", "2020-01-01T00:00:05Z");
    assert_has(changed.refusal(), "cannot become the default");
    snow(&old.start());
}

#[test]
fn defaults_that_cannot_meet_serve_side_by_side_and_can_be_changed_back() {
    let [standard, js] = ["standard", "js"].map(|name| format!("default_layout = '{name}'"));
    let leaf = "default_layout = 'wide'\n[layouts.wide]\npreset = 'leaf'\nworkers = '0-9'";
    for (first, second) in [(&*standard, &*js), (&js, &standard), (&standard, leaf)] {
        let idgen = named_store();
        let mut old = idgen.clone().config(first).start();
        let mut ids = snow(&old);
        let new = idgen.clone().config(second).start();
        ids.extend([snow(&new), snow(&old)].concat());
        old.stop();
        ids.extend(snow(&idgen.clone().config(first).start()));
        assert_distinct(&ids);
    }
}

#[test]
fn a_default_that_issued_nothing_binds_no_other() {
    let idgen = named_store();
    with_default(&idgen, "old", "2020-01-01T00:00:00Z")
        .start()
        .stop();
    snow(&with_default(&idgen, "new", "2024-01-01T00:00:00Z").start());
}

#[test]
fn a_node_left_on_the_old_default_stops_before_the_ids_of_the_new_one() {
    let mut clock = FakeClock::new();
    let idgen = named_store().clock(&clock);
    let old = with_default(&idgen, "old", "2020-01-01T08:00:00Z").start();
    snow(&old);
    let new = with_default(&idgen, "new", "2020-01-01T00:00:00Z").start();
    let first_new = snow(&new)[0];
    let mut client = old.client();
    clock.step(3 * 3600);
    assert!(snow(&old).iter().all(|&id| id < first_new));
    clock.step(5 * 3600);
    client
        .call("IDGEN.SNOW")
        .fails("ERR", "latest default_layout");
    eventually("the new default serves", || {
        !new.client().call("IDGEN.SNOW").is_error()
    });
}
