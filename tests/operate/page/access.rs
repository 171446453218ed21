//! The page over TLS, and as each user sees it.

use crate::browser::{Chromium, Page};
use crate::support::{Authority, Server, assert_lacks};
use crate::web::idgen;

#[test]
fn the_page_works_over_https_and_with_a_client_certificate() {
    let chromium = Chromium::shared();
    let identity = chromium.authority.issue("127.0.0.1");
    let idgen = idgen().flags("--tls-cert cert.pem --tls-key key.pem");
    idgen.write("cert.pem", identity.certificate.pem());
    idgen.write("key.pem", identity.key.serialize_pem());
    idgen.write("ours.pem", chromium.authority.pem());
    idgen.write("theirs.pem", Authority::new("strangers").pem());
    let open = |server: &Server| Page::open(&format!("https://{}/", server.http_address()));

    for flags in ["", "--tls-client-ca ours.pem"] {
        let server = idgen.clone().flags(flags).start();
        let mut page = open(&server);
        page.sees("#verdict", "Healthy");
        page.fill("#search", "order");
        page.sees("#tag-list", "No tag begins with “order”");
    }
    let server = idgen.flags("--tls-client-ca theirs.pem").start();
    open(&server).sees("body", "ERR_BAD_SSL_CLIENT_AUTH_CERT");
}

#[test]
fn a_user_sees_only_its_own_tags() {
    let idgen = idgen()
        .flags("--password root")
        .config("[users.billing]\npassword_file = 'billing'\ntags = ['*:bill']\nrights = ['draw']");
    idgen.write("billing", "ledger\n");
    let server = idgen.start();
    let mut client = server.client();
    client.call("AUTH root").ok();
    // These are busier and fuller than the user's tag, and more than a list has room for.
    for number in 0..30 {
        let tag = format!("eu:{number}secret");
        client.call(["IDGEN.CREATE", &tag, "MAX", "500"]).ok();
        client.call(["INCRBY", &tag, "500"]).int();
    }
    client.call("INCR eu:0secret").fails("ERR", "exhausted");
    client.pipeline(["IDGEN.CREATE eu:bill MAX 10 STRICT", "INCRBY eu:bill 9"]);

    let mut page = Page::open(&format!("http://billing:ledger@{}/", server.http_address()));
    page.sees("#verdict", "“eu:bill” (90%)");
    page.sees("#verdict", "Cause: exhausted.");
    page.sees("#tag-list .name", "eu:bill");
    assert_lacks(page.text("body"), "secret");
    page.fill("#search", "eu:");
    page.sees("#tag-list", "Reserved to");
    assert_eq!(page.text("#tag-list .name"), "eu:bill");
    page.fill("#search", "eu:0secret");
    page.sees("#tag-list", "No tag begins with");
}
