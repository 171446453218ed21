//! Certificates, and TLS clients that trust them.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::Client;

/// A certificate authority of a test's own.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate with its key, which suits a server or a client.
pub struct Identity {
    pub certificate: rcgen::Certificate,
    pub key: KeyPair,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// The authority's own certificate.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// `host` is a name or an IP address.
    pub fn issue(&self, host: &str) -> Identity {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.into()]).unwrap();
        Identity {
            certificate: params.signed_by(&key, &self.0).unwrap(),
            key,
        }
    }

    /// Writes `cert.pem` and `key.pem` for a server named `localhost`.
    pub fn certify(&self, folder: &Path) {
        let Identity { certificate, key } = self.issue("localhost");
        fs::write(folder.join("cert.pem"), certificate.pem()).unwrap();
        fs::write(folder.join("key.pem"), key.serialize_pem()).unwrap();
    }

    /// The settings of a client that trusts this authority, and shows `identity` if it is asked.
    pub fn client_config(&self, identity: Option<Identity>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[expect(
            deprecated,
            reason = "ring, the provider that needs only a C compiler, is not post-quantum"
        )]
        let config = ClientConfig::builder().with_root_certificates(roots);
        let Some(Identity { certificate, key }) = identity else {
            return Arc::new(config.with_no_client_auth());
        };
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        Arc::new(
            config
                .with_client_auth_cert(vec![certificate.into()], key)
                .unwrap(),
        )
    }

    /// A connection to a server that this authority has certified. The handshake comes with the
    /// first read or write.
    pub fn connect(
        &self,
        address: SocketAddr,
        identity: Option<Identity>,
    ) -> StreamOwned<ClientConnection, TcpStream> {
        let name = "localhost".try_into().unwrap();
        let session = ClientConnection::new(self.client_config(identity), name).unwrap();
        StreamOwned::new(session, Client::socket(address).unwrap())
    }
}
