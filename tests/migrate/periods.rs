//! The periods that `AT` reaches, through restores, raises and moves.

use crate::common::Store;

const CREATE: &str = "IDGEN.CREATE invoice FORMAT {fyy}-{n} YEARSTART 04-01";

/// The next ID in May of each of these years.
fn next_ids<const N: usize>(store: &Store, years: [u32; N]) -> [String; N] {
    let mut node = store.idgen.start();
    let mut client = node.client();
    let ids = years.map(|year| {
        client
            .call(format!("IDGEN.SEG invoice AT {year}-05-01"))
            .text()
    });
    node.stop();
    ids
}

#[test]
fn a_raise_covers_every_period_and_an_ended_margin_moves_with_the_store() {
    let (old, new) = (Store::sqlite(), Store::sqlite());
    old.serve(&[
        CREATE,
        "IDGEN.SEG invoice 5 AT 2001-05-01",
        "IDGEN.SEG invoice 7 AT 2060-05-01",
    ]);
    old.idgen.run("raise --ids 100").success();
    assert_eq!(
        next_ids(&old, [2001, 2060, 2002, 2061]),
        ["01-106", "60-108", "02-101", "61-101"]
    );

    // 2104 is shown as 2004 was, which the restore may have forgotten.
    old.idgen.run("raise --end").success();
    assert_eq!(
        next_ids(&old, [2003, 2104, 2062]),
        ["03-101", "04-101", "62-1"]
    );

    new.import(&old.url(), "").success();
    assert_eq!(new.meta("format"), 2, "an older idgen cannot read the tag");
    assert_eq!(
        next_ids(&new, [2001, 2060, 2005, 2063]),
        ["01-107", "60-109", "05-101", "63-1"]
    );
}
