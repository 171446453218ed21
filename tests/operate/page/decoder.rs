//! The box that decodes IDs.

use crate::browser::Page;
use crate::web::idgen;

#[test]
fn an_id_is_taken_as_it_is_pasted_and_an_unlikely_one_is_marked() {
    let server = idgen().start();
    let mut page = Page::of(&server);
    page.sees("#verdict", "Healthy");
    page.fill("#id", "(integer) 1042");
    page.sees("#decoded .warn", "Unlikely to be a snowflake");
    page.assert_legible();

    page.evaluate("document.querySelector('#layout').value = 'discord'");
    let (snowflake, uuid) = ("2016-04-30T11:18:25.796Z", "2022-02-22T19:22:22.000Z");
    for (pasted, shown) in [
        ("\"175928847299117063\"", snowflake),
        ("\"017f22e2-79b0-7cc3-98c4-dc0c0c07398f\"", uuid),
        ("2) \"175928847299117063\"", snowflake),
        ("1.75929E+17", "not a whole number"),
        ("175,928,847,299,117,063", snowflake),
    ] {
        page.fill("#id", pasted);
        page.sees("#decoded", shown);
    }
    assert_eq!(page.text("#decoded .warn"), "");
}
