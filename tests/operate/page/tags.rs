//! What the page says about tags.

use std::process::Command;

use crate::browser::Page;
use crate::support::{Outcome, assert_has, assert_lacks};
use crate::web::idgen;

#[test]
fn a_tag_is_named_as_it_nears_its_end_and_when_it_is_exhausted() {
    let server = idgen().start();
    let mut client = server.client();
    client.pipeline(["IDGEN.CREATE seat MAX 100 STRICT", "INCRBY seat 79"]);
    // These are busier, and would fill the table.
    client.pipeline((0..10).map(|number| format!("INCRBY busy{number} 900")));
    let mut page = Page::of(&server);
    page.sees("#verdict h2", "Healthy");

    client.call("INCRBY seat 6").int();
    page.sees("#health.warn", "“seat” (85%)");
    page.sees("#tag-list tr:has(.range .warn)", "seat");
    page.sees("#tag-list", "15 left");

    client.call("INCRBY seat 15").int();
    page.sees("#health.bad h2", "A tag is exhausted");
    page.sees("#verdict", "No ID is left in “seat”");
    page.sees("#tag-list tr:has(.range .bad)", "exhausted");
    page.assert_legible();

    client.call("IDGEN.ALTER seat MAX 1000").ok();
    page.sees("#verdict h2", "Healthy");
}

#[test]
fn a_phone_shows_all_about_a_tag_by_touch_or_by_keyboard() {
    let server = idgen().start();
    let mut client = server.client();
    client.pipeline([
        "IDGEN.CREATE bill FORMAT B{fyy}-{n:6} YEARSTART 04-01 STEP 70",
        "IDGEN.CREATE booking SCRAMBLE 12",
        "IDGEN.CREATE receipt GAPLESS FORMAT R-{n:4} START 813",
        "IDGEN.SEG receipt KEY first",
    ]);
    let ids = ["bill", "booking"].map(|tag| client.call(["IDGEN.SEG", tag]));
    let ids = [ids[0].text(), ids[1].id().to_string()];
    let mut page = Page::of(&server);
    page.resize(390);

    let options = r#"STEP 70 FORMAT "B{fyy}-{n:6}" TZ UTC YEARSTART 04-01"#;
    for text in [&ids[0], &ids[1], options, "SCRAMBLE 12", "Average rate"] {
        page.sees("#tag-list", text);
    }
    page.sees("#tag-list .badge", "gapless");
    page.sees("#tag-list .last", "R-0813");
    page.sees("#tag-list .note", "GAPLESS");
    page.fill("#search", "bi");
    page.sees("#tag-list", "Reserved to\ncounter 70");
    page.sees("#tag-list", &ids[0]);
    let tooltips = page.evaluate("document.querySelectorAll('[title]').length");
    assert_eq!(tooltips, 0);

    let runway = "How long this node can go on serving";
    assert_eq!(page.text("#words dd"), "");
    page.press_tab();
    page.press_enter();
    page.sees("#words dd", runway);
    page.press_enter();
    assert_eq!(page.text("#words dd"), "");
    page.tap("#words summary");
    page.sees("#words dd", runway);

    page.sees("#tag-list", "idle for");
    assert_has(page.text("#words"), "over the last 10 to 20 minutes");
    page.assert_legible();
}

#[test]
fn a_search_passes_over_other_letter_cases_and_pasted_spaces() {
    let idgen = idgen().flags("--store sqlite://ids.db");
    let mut sqlite3 = Command::new("sqlite3");
    let table = "
        CREATE TABLE IdGen (tag text COLLATE NOCASE PRIMARY KEY, max_id bigint, step integer);
        INSERT INTO IdGen SELECT 'User_' || value, 0, 1000 FROM generate_series(1, 600);
        INSERT INTO IdGen VALUES ('users', 7, 1000), ('order', 0, 1000), ('order id', 0, 1000);";
    Outcome::of(sqlite3.arg("ids.db").current_dir(idgen.home()), table).success();
    idgen.run("init").success();
    let server = idgen.start();
    let mut page = Page::of(&server);
    page.sees("#verdict", "Healthy");

    page.fill("#search", "user");
    page.sees("#tag-list .name", "users");
    assert_lacks(page.text("#tag-list"), "User_");
    page.fill("#search", "order ");
    page.sees("#tag-list .name", "order id");
    assert_eq!(page.text("#tag-list .name"), "order id");
    page.fill("#search", " users\t");
    page.sees("#tag-list .name", "users");
    page.fill("#search", "User_");
    page.sees("#tag-list", "There may be more");
}
