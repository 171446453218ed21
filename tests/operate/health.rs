//! `/healthz` and `/readyz`.

use crate::support::{Resource, Signal, assert_has, eventually};
use crate::web::idgen;

#[test]
fn a_node_is_unready_from_sigterm_on_and_serves_through_its_delay() {
    let server = idgen().flags("--shutdown-delay 10m").start();
    assert_eq!(server.get("/readyz").ok(), "ready\n");
    server.signal(Signal::TERM);
    server.wait_for_log("stopping");
    assert_eq!(server.get("/readyz").code, 503);
    assert_eq!(server.get("/healthz").ok(), "ok\n");
    assert_eq!(server.metrics()["idgen_ready"], 0.0);
    assert_eq!(server.get("/status").json()["draining"], true);
    assert_eq!(server.client().call("INCR order").int(), 1);
}

#[test]
fn http_stays_up_until_the_drain_ends() {
    let mut server = idgen().start();
    let mut slow = server.client();
    slow.send("IDGEN.UUID 100000\r\n".repeat(100));
    slow.try_read_bytes().unwrap();
    server.signal(Signal::TERM);
    eventually("the client port closes", || {
        std::net::TcpStream::connect(server.address()).is_err()
    });
    assert_eq!(
        (server.get("/readyz").code, server.get("/healthz").code),
        (503, 200)
    );
    drop(slow);
    assert_eq!(server.wait().code(), Some(0));
}

#[test]
fn a_node_stays_ready_through_a_store_outage_and_reports_it() {
    let server = idgen().start();
    let mut client = server.client();
    client.call("INCR warm").int();
    server.limit(Resource::Fsize, Some(0));
    client.call("INCR cold").fails("TRYAGAIN", "store");

    assert_eq!(
        (server.get("/readyz").code, server.get("/healthz").code),
        (200, 200)
    );
    let metrics = server.metrics();
    assert_eq!(
        (
            metrics["idgen_store_up"],
            metrics[r#"idgen_errors_total{cause="store"}"#]
        ),
        (0.0, 1.0)
    );
    assert!(server.get("/status").json()["store"]["trouble"].is_string());
    let search = server.get("/tags?prefix=w").json();
    assert_eq!(search["tags"][0]["tag"], "warm");
    assert_has(&search["store_trouble"], "disk I/O error");

    server.limit(Resource::Fsize, None);
    eventually("the store is up again", || {
        server.metrics()["idgen_store_up"] == 1.0
    });
}
