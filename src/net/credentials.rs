//! What an HTTP client says about who it is.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{AUTHORIZATION, HeaderMap};

use crate::access::{Login, Users};

/// A password, with the name of its user if the client gave one.
pub struct Credentials {
    pub user: Option<Vec<u8>>,
    pub password: Vec<u8>,
}

impl Credentials {
    /// The `WWW-Authenticate` header that asks for them.
    pub const CHALLENGE: &str = r#"Basic realm="idgen", charset="UTF-8""#;

    /// A password alone.
    pub fn token(token: &str) -> Self {
        Self {
            user: None,
            password: token.into(),
        }
    }

    /// A password alone selects its user.
    pub fn log_in(&self, users: &Users) -> Option<Login> {
        match &self.user {
            Some(name) => users.log_in(name, &self.password),
            None => users.log_in_by_token(&self.password),
        }
    }

    /// Reads the `Authorization` header of the scheme Basic or Bearer.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let authorization = headers.get(AUTHORIZATION)?.as_bytes();
        let (scheme, rest) = str::from_utf8(authorization).ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(Self::token(rest.trim()));
        }
        if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }
        let user_and_password = BASE64_STANDARD.decode(rest.trim()).ok()?;
        let colon = memchr::memchr(b':', &user_and_password)?;
        Some(Self {
            user: Some(user_and_password[..colon].into()),
            password: user_and_password[colon + 1..].into(),
        })
    }
}
