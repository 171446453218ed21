//! Certificate files that a database can read.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::daemon::give_to_postgres;
use crate::Authority;

/// The paths of PEM files. The certificate is for 127.0.0.1, and suits a server or a client.
pub struct Certificates {
    pub ca: String,
    pub cert: String,
    pub key: String,
    _folder: TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        let authority = Authority::new("test authority");
        let identity = authority.issue("127.0.0.1");
        let folder = TempDir::new().unwrap();
        give_to_postgres(folder.path());
        let write = |name: &str, pem: String| {
            let path = folder.path().join(name);
            fs::write(&path, pem).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
            give_to_postgres(&path);
            path.display().to_string()
        };
        Self {
            ca: write("ca.pem", authority.pem()),
            cert: write("cert.pem", identity.certificate.pem()),
            key: write("key.pem", identity.key.serialize_pem()),
            _folder: folder,
        }
    }
}
