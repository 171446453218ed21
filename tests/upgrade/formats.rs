//! The released build beside tags whose options or periods only this build can make.

use testkit::{assert_has, eventually};

use crate::store::{Kind, Store};

#[test]
#[ignore = "needs the released build; see tests/upgrade/run"]
fn new_fields_wait_for_the_last_released_node_and_then_keep_it_out() {
    let store = Store::empty(Kind::Sqlite);
    store.released_build().run("init").success();
    let mut nodes = [store.released_build().start(), store.this_build().start()];
    let [mut released, mut this] = nodes.each_ref().map(|node| node.client());

    let create = "IDGEN.CREATE old FORMAT A{n:4}";
    released.call(create).ok();
    this.call(create).ok();
    assert!(released.call("IDGEN.SEG old AT 2026-12-31").is_error());
    assert_eq!(released.call("IDGEN.SEG old").text(), "A0001");
    this.call("IDGEN.RAISE old 812 AT 2026-12-31").ok();
    assert_eq!(released.call("IDGEN.SEG old").text(), "A0813");

    let creations = ["{fyy}{n} YEARSTART 04-01", "{Q}{n}", "{ww}{n}", "{gggg}{n}"]
        .map(|format| format!("IDGEN.CREATE new FORMAT {format}"));
    for creation in &creations {
        this.call(creation.as_str()).fails("ERR", "older idgen");
    }
    this.call("IDGEN.CREATE invoice GAPLESS")
        .fails("ERR", "older idgen");
    assert_eq!(store.format(), "1");

    nodes[0].stop();
    eventually("the released node is missed", || {
        !this.call(creations[0].as_str()).is_error()
    });
    assert_eq!(store.format(), "2");
    assert_has(store.released_build().refusal(), "format");
}

#[test]
#[ignore = "needs the released build; see tests/upgrade/run"]
fn a_released_node_takes_no_number_from_a_gapless_tag() {
    let store = Store::empty(Kind::Postgres);
    store.released_build().run("init").success();
    let node = store.this_build().start();
    let (mut this, create) = (node.client(), "IDGEN.CREATE invoice GAPLESS");
    this.call(create).fails("ERR", "idgen init");
    store.this_build().run("init").success();

    // A node that is paused for long enough is not live, and so does not hold up the tag.
    let released = store.released_build().start();
    released.pause();
    eventually("the tag is created", || !this.call(create).is_error());
    released.resume();
    eventually("the released node says why it refuses", || {
        let refusal = released.client().call("INCR invoice").error();
        refusal.contains("upgrade idgen")
    });
    assert_eq!(this.call("IDGEN.SEG invoice KEY a").int(), 1);
    assert_has(store.released_build().refusal(), "format");
}
