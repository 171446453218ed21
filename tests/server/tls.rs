//! TLS for clients.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Client, Idgen, Server, Signal, assert_has, assert_lacks, eventually};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (
            CertificateParams::new(["localhost".into()])
                .unwrap()
                .signed_by(&key, &self.0)
                .unwrap(),
            key,
        )
    }

    fn certify(&self, idgen: &Idgen) {
        let (certificate, key) = self.issue();
        idgen.write("cert.pem", certificate.pem());
        idgen.write("key.pem", key.serialize_pem());
    }

    fn idgen(&self) -> Idgen {
        let idgen = Idgen::new().flags("--tls-cert cert.pem --tls-key key.pem");
        self.certify(&idgen);
        idgen
    }

    /// A client that trusts this authority, and has a certificate from `issuer`.
    fn client(&self, server: &Server, issuer: Option<&Self>) -> Client {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[expect(
            deprecated,
            reason = "ring, the provider that needs only a C compiler, is not post-quantum"
        )]
        let config = ClientConfig::builder().with_root_certificates(roots);
        let config = match issuer.map(Self::issue) {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
                config
                    .with_client_auth_cert(vec![certificate.into()], key)
                    .unwrap()
            }
            None => config.with_no_client_auth(),
        };
        let session =
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        Client::over(StreamOwned::new(
            session,
            Client::socket(server.address()).unwrap(),
        ))
    }
}

#[test]
fn a_tls_port_serves_tls_alone() {
    let authority = Authority::new("servers");
    let server = authority.idgen().start();
    let _silent = server.client();
    let mut plain = server.client();
    plain.send("INCR order\r\n");
    assert_lacks(plain.rest(), ":1\r\n");

    let mut client = authority.client(&server, None);
    assert_eq!(client.ids("INCR order", 50_000), Vec::from_iter(1..=50_000));
    assert_eq!(
        client.ids("IDGEN.SEG order 100000", 2),
        Vec::from_iter(50_001..=250_000)
    );
    client.send("QUIT\r\n");
    assert_eq!(client.rest(), "+OK\r\n");
}

#[test]
fn a_client_certificate_must_come_from_the_named_authority() {
    let (servers, clients) = (Authority::new("servers"), Authority::new("clients"));
    let idgen = servers.idgen().flags("--tls-client-ca clients.pem");
    idgen.write("clients.pem", clients.0.pem());
    let server = idgen.start();
    for issuer in [None, Some(&servers), Some(&Authority::new("clients"))] {
        assert!(
            servers
                .client(&server, issuer)
                .try_call("INCR order")
                .is_err()
        );
    }
    assert_eq!(
        servers
            .client(&server, Some(&clients))
            .call("INCR order")
            .id(),
        1
    );
}

#[test]
fn sighup_swaps_the_certificate_and_keeps_connections() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let server = old.idgen().start();
    let mut client = old.client(&server, None);
    assert_eq!(client.call("INCR order").id(), 1);

    server.idgen.write("cert.pem", "half written");
    server.signal(Signal::HUP);
    server.wait_for_log("reload");
    assert_eq!(old.client(&server, None).call("INCR order").id(), 2);

    new.certify(&server.idgen);
    server.signal(Signal::HUP);
    eventually("the new certificate is served", || {
        new.client(&server, None).try_call("PING").is_ok()
    });
    assert!(old.client(&server, None).try_call("PING").is_err());
    assert_eq!(client.call("INCR order").id(), 3);
}

#[test]
fn a_setup_that_cannot_work_is_refused() {
    let authority = Authority::new("servers");
    let strangers_key = authority.issue().1.serialize_pem();
    let cases = [
        ("cert.pem", "nonsense", "cert.pem"),
        ("key.pem", "nonsense", "key.pem"),
        ("key.pem", &strangers_key, "--tls-key"),
    ];
    for (file, contents, cause) in cases {
        let idgen = authority.idgen();
        idgen.write(file, contents);
        assert_has(idgen.refusal(), cause);
    }
    assert_has(
        authority.idgen().flags("--tls-client-ca key.pem").refusal(),
        "key.pem",
    );
    for alone in ["--tls-cert", "--tls-key", "--tls-client-ca"] {
        assert_has(Idgen::new().flag(alone, "file.pem").refusal(), "tls");
    }
}
