//! The released build beside tags whose patterns or periods only this build can make.

use crate::store::{Kind, Store};

#[test]
#[ignore = "needs the released build; see tests/upgrade/run"]
fn a_released_node_refuses_new_fields_and_follows_a_dated_raise() {
    let store = Store::empty(Kind::Sqlite);
    store.released_build().run("init").success();
    let nodes = [store.released_build().start(), store.this_build().start()];
    let [mut released, mut this] = nodes.each_ref().map(|node| node.client());

    for (tag, options) in [
        ("fiscal", "{fyy}-{n} YEARSTART 04-01"),
        ("quarter", "{yyyy}{Q}-{n} YEARSTART 04-01"),
        ("week", "{gggg}{ww}-{n}"),
    ] {
        this.call(format!("IDGEN.CREATE {tag} FORMAT {options}"))
            .ok();
        this.call(format!("IDGEN.ALTER {tag} STEP 5")).ok();
        for command in ["IDGEN.SEG", "INCR"] {
            released.call([command, tag]).fails("ERR", tag);
        }
        assert!(this.call(["IDGEN.SEG", tag]).text().ends_with("-1"));
    }

    let create = "IDGEN.CREATE old FORMAT A{n:4}";
    released.call(create).ok();
    this.call(create).ok();
    assert!(released.call("IDGEN.SEG old AT 2026-12-31").is_error());
    assert_eq!(released.call("IDGEN.SEG old").text(), "A0001");
    this.call("IDGEN.RAISE old 812 AT 2026-12-31").ok();
    assert_eq!(released.call("IDGEN.SEG old").text(), "A0813");
}
