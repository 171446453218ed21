//! TLS for clients.

use crate::support::{
    Authority, Client, Idgen, Server, Signal, assert_has, assert_lacks, eventually,
};

fn certified_by(authority: &Authority) -> Idgen {
    let idgen = Idgen::new().flags("--tls-cert cert.pem --tls-key key.pem");
    authority.certify(idgen.home());
    idgen
}

/// A client that trusts `authority`, and has a certificate from `issuer`.
fn connect(server: &Server, authority: &Authority, issuer: Option<&Authority>) -> Client {
    let identity = issuer.map(|issuer| issuer.issue("localhost"));
    Client::over(authority.connect(server.address(), identity))
}

#[test]
fn a_tls_port_serves_tls_alone() {
    let authority = Authority::new("servers");
    let server = certified_by(&authority).start();
    let _silent = server.client();
    let mut plain = server.client();
    plain.send("INCR order\r\n");
    assert_lacks(plain.rest(), ":1\r\n");

    let mut client = connect(&server, &authority, None);
    assert_eq!(client.ids("INCR order", 50_000), Vec::from_iter(1..=50_000));
    assert_eq!(
        client.ids("IDGEN.SEG order 100000", 2),
        Vec::from_iter(50_001..=250_000)
    );
    client.send("QUIT\r\n");
    assert_eq!(client.rest(), "+OK\r\n");
}

#[test]
fn the_cluster_port_serves_tls_alone_too() {
    let authority = Authority::new("servers");
    let idgen = certified_by(&authority).flags("--cluster 127.0.0.1:0");
    let server = idgen.start();
    let address = server.logged_address("serving cluster clients");
    let mut plain = Client::connect(address).unwrap();
    plain.send("PING\r\n");
    assert_lacks(plain.rest(), "PONG");

    let mut client = Client::over(authority.connect(address, None));
    assert_eq!(client.ids("INCR order", 3), [1, 2, 3]);
    assert_has(client.call("CLUSTER NODES"), &address.to_string());
}

#[test]
fn a_client_certificate_must_come_from_the_named_authority() {
    let (servers, clients) = (Authority::new("servers"), Authority::new("clients"));
    let idgen = certified_by(&servers).flags("--tls-client-ca clients.pem");
    idgen.write("clients.pem", clients.pem());
    let server = idgen.start();
    for issuer in [None, Some(&servers), Some(&Authority::new("clients"))] {
        assert!(
            connect(&server, &servers, issuer)
                .try_call("INCR order")
                .is_err()
        );
    }
    assert_eq!(
        connect(&server, &servers, Some(&clients))
            .call("INCR order")
            .id(),
        1
    );
}

#[test]
fn sighup_swaps_the_certificate_and_keeps_connections() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let server = certified_by(&old).start();
    let mut client = connect(&server, &old, None);
    assert_eq!(client.call("INCR order").id(), 1);

    server.idgen.write("cert.pem", "half written");
    server.signal(Signal::HUP);
    server.wait_for_log("reload");
    assert_eq!(connect(&server, &old, None).call("INCR order").id(), 2);

    new.certify(server.idgen.home());
    server.signal(Signal::HUP);
    eventually("the new certificate is served", || {
        connect(&server, &new, None).try_call("PING").is_ok()
    });
    assert!(connect(&server, &old, None).try_call("PING").is_err());
    assert_eq!(client.call("INCR order").id(), 3);
}

#[test]
fn a_setup_that_cannot_work_is_refused() {
    let authority = Authority::new("servers");
    let strangers_key = authority.issue("localhost").key.serialize_pem();
    let cases = [
        ("cert.pem", "nonsense", "cert.pem"),
        ("key.pem", "nonsense", "key.pem"),
        ("key.pem", &strangers_key, "--tls-key"),
    ];
    for (file, contents, cause) in cases {
        let idgen = certified_by(&authority);
        idgen.write(file, contents);
        assert_has(idgen.refusal(), cause);
    }
    assert_has(
        certified_by(&authority)
            .flags("--tls-client-ca key.pem")
            .refusal(),
        "key.pem",
    );
    for alone in ["--tls-cert", "--tls-key", "--tls-client-ca"] {
        assert_has(Idgen::new().flag(alone, "file.pem").refusal(), "tls");
    }
}
