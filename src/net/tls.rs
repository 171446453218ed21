//! TLS for clients, with certificates that can be replaced while the server runs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::RwLock;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::server::TlsStream;

use super::pem;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// The PEM files with which the server shows who it is, and checks its clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If set, a client must show a certificate that this authority signed.
    pub client_authority: Option<PathBuf>,
}

/// Accepts TLS connections with the certificates that were last read.
pub struct Tls {
    files: TlsFiles,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    pub fn load(files: TlsFiles) -> anyhow::Result<Self> {
        Ok(Self {
            acceptor: acceptor(&files)?.into(),
            files,
        })
    }

    /// If the files are unusable, the old certificates stay.
    pub fn reload(&self) -> anyhow::Result<()> {
        *self.acceptor.write() = acceptor(&self.files)?;
        Ok(())
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let handshake = self.acceptor.read().accept(stream);
        tokio::time::timeout(HANDSHAKE_TIME, handshake).await?
    }
}

fn acceptor(files: &TlsFiles) -> anyhow::Result<TlsAcceptor> {
    let provider = pem::provider();
    let verifier = match &files.client_authority {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let roots = pem::authorities(path)?;
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            verifier.with_context(|| format!("cannot use {} as --tls-client-ca", path.display()))?
        }
    };
    let key = pem::private_key(&files.key)?;
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(pem::certificates(&files.certificate)?, key)
        .context("--tls-key must be the key of --tls-cert")?;
    Ok(Arc::new(config).into())
}
