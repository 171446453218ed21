//! The status page, in a real browser.

mod access;
mod decoder;
mod failures;
mod tags;

use crate::browser::Page;
use crate::support::{Resource, Signal, assert_has};
use crate::web::idgen;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[test]
fn the_page_shows_searches_decodes_and_keeps_up() {
    let mut server = idgen()
        .flags("--password hunter2 --shutdown-delay 10m")
        .start();
    let mut client = server.client();
    client.call("AUTH hunter2").ok();
    client.call("SET <script> 9007199254740992").ok();
    client.pipeline(["<script>", MARKUP, &"w".repeat(128)].map(|tag| ["INCR", tag]));
    client.call("IDGEN.CREATE <script>unused START 700").ok();
    let mut page = Page::open(&format!("http://anyone:hunter2@{}/", server.http_address()));

    page.sees("#verdict", "Healthy");
    page.sees("#nodes", &server.address().to_string());
    page.sees("#own-layouts", "runs out 2094-09-07");
    for text in ["<script>", MARKUP, "9007199254740993"] {
        page.sees("#tag-list", text);
    }
    assert_eq!(
        page.evaluate("document.querySelectorAll('main script, main img').length"),
        0
    );
    let width = |field| {
        page.evaluate(&format!(
            "document.querySelector('.bits .{field}').offsetWidth"
        ))
        .as_f64()
        .unwrap()
    };
    assert_eq!((41.0 * width("worker") / width("time")).round(), 10.0);
    page.assert_legible();

    client.call("INCRBY <script> 2").int();
    page.sees("#tag-list", "9007199254740995");

    page.fill("#search", "<script>u");
    page.sees("#tag-list", "<script>unused");
    page.sees("#tag-list", "699");
    page.fill("#search", "<b>");
    page.sees("#tag-list", "No tag begins with “<b>”");

    let id = client.call("IDGEN.SNOW").text();
    page.fill("#id", &id);
    page.sees(
        "#decoded",
        &client.call(["IDGEN.DECODE", &id]).field("time").text(),
    );
    page.fill("#id", MARKUP);
    page.sees("#decoded", &format!("'{MARKUP}' is not a UUID"));
    page.evaluate("document.querySelector('#layout').value = 'discord'");
    page.fill("#id", "175928847299117063");
    page.sees("#decoded", "2016-04-30T11:18:25.796Z");

    server.signal(Signal::TERM);
    page.sees("#verdict", "Draining");
    server.limit(Resource::Fsize, Some(0));
    client.send("INCR cold\r\n");
    page.sees("#verdict", "The store is failing");
    server.kill();
    page.sees("#verdict", "No answer");

    assert!(page.requests.iter().any(|url| url.ends_with("/style.css")));
    for url in &page.requests {
        assert_has(url, &format!("{}/", server.http_address()));
    }
}
