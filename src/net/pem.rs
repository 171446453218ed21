//! Certificates and keys in PEM files. Every error names the file at fault.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::form_urlencoded;

use crate::model::{Invalid, require};

/// The files with which idgen, as a client, checks a server and shows who it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientFiles {
    /// The authority that signed the server's certificate. Without it, a public one must have.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl ClientFiles {
    /// Reads `ca=FILE&cert=FILE&key=FILE`. An error quotes nothing, as it might be a password.
    pub fn from_query(query: &str) -> Result<Self, Invalid> {
        let mut files = Self::default();
        for (option, path) in form_urlencoded::parse(query.as_bytes()) {
            let file = match &*option {
                "ca" => &mut files.ca,
                "cert" => &mut files.cert,
                "key" => &mut files.key,
                _ => return Err(Invalid("takes only the options ca, cert and key".into())),
            };
            *file = Some(PathBuf::from(&*path));
        }
        require!(
            files.cert.is_some() == files.key.is_some(),
            "has both of cert and key, or neither"
        );
        Ok(files)
    }

    /// The options that [`Self::from_query`] reads, for display.
    pub fn to_query(&self) -> String {
        let options = [("ca", &self.ca), ("cert", &self.cert), ("key", &self.key)];
        let given = options
            .into_iter()
            .filter_map(|(option, path)| Some(format!("{option}={}", path.as_ref()?.display())));
        given.collect::<Vec<_>>().join("&")
    }

    /// Reads the files. Libraries that read them by themselves do not say which one is at fault.
    pub fn load(&self) -> Result<ClientConfig, Invalid> {
        let roots = match &self.ca {
            Some(path) => authorities(path)?,
            None => webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect(),
        };
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .with_root_certificates(roots);
        let (Some(cert), Some(key)) = (&self.cert, &self.key) else {
            return Ok(config.with_no_client_auth());
        };
        let identity = SingleCertAndKey::from(identity(cert, key)?);
        Ok(config.with_client_cert_resolver(Arc::new(identity)))
    }

    /// Adds the file that is to blame, if `why` is the failure of a handshake. The libraries in
    /// between pass on only the text of such a failure. `ca_option` is the URL's word for `ca`.
    pub fn explain(&self, why: &str, ca_option: &str) -> String {
        let hint = if why.contains("invalid peer certificate") {
            match &self.ca {
                Some(ca) => format!("it was checked against the authority in {}", ca.display()),
                None => format!(
                    "it was checked against the public authorities; name a private one with \
                     ?{ca_option}=FILE"
                ),
            }
        } else if why.contains("received fatal alert") {
            match &self.cert {
                Some(cert) => format!(
                    "the server may not accept the certificate {}",
                    cert.display()
                ),
                None => "the server may want a client certificate, to be named in the URL".into(),
            }
        } else {
            return why.into();
        };
        format!("{why}; {hint}")
    }
}

/// The cryptography of every TLS connection.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but needs only a C compiler"
    )]
    Arc::new(tokio_rustls::rustls::crypto::ring::default_provider())
}

/// The authorities in a file, of which there is at least one.
pub fn authorities(path: &Path) -> Result<RootCertStore, Invalid> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(path)?);
    require!(
        !roots.is_empty(),
        "{} holds no usable certificate",
        path.display()
    );
    Ok(roots)
}

/// The certificates in a file, of which there is at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    let shown = path.display();
    let found = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|why| Invalid(format!("cannot read PEM certificates from {shown}: {why}")))?;
    require!(!found.is_empty(), "{shown} holds no PEM certificate");
    Ok(found)
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Invalid> {
    let shown = path.display();
    PrivateKeyDer::from_pem_file(path)
        .map_err(|why| Invalid(format!("cannot read a PEM private key from {shown}: {why}")))
}

fn identity(cert: &Path, key: &Path) -> Result<CertifiedKey, Invalid> {
    CertifiedKey::from_der(certificates(cert)?, private_key(key)?, &provider()).map_err(|why| {
        let (cert, key) = (cert.display(), key.display());
        Invalid(format!("cannot use {key} as the key of {cert}: {why}"))
    })
}
