//! A throwaway certificate.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

pub const CERTIFICATE: &str = "certificate.pem";
pub const KEY: &str = "key.pem";

/// Writes the server's files in `folder`, and returns a client that trusts them.
pub fn certify(folder: &Path) -> Result<Arc<ClientConfig>> {
    let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    fs::write(folder.join(CERTIFICATE), certified.cert.pem())?;
    fs::write(folder.join(KEY), certified.signing_key.serialize_pem())?;
    let mut roots = RootCertStore::empty();
    roots.add(certified.cert.der().clone())?;
    #[allow(
        deprecated,
        reason = "ring is the provider that the server is built with"
    )]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
    Ok(Arc::new(
        builder
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth(),
    ))
}
