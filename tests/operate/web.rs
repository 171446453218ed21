//! What the tests of the HTTP port share.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::Idgen;
pub use crate::support::Response;

/// Settings with `--http` on.
pub fn idgen() -> Idgen {
    Idgen::new().flags("--http 127.0.0.1:0")
}

pub fn basic(user: &str, password: &str) -> String {
    format!(
        "Authorization: Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}
