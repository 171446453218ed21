//! The one place where a failure becomes an HTTP error, in the form of RFC 9457.

use std::fmt::Display;

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use super::response::{self, Response};
use crate::issue::{self, Cause, Remedy, Retry, Stats};
use crate::model::Invalid;
use crate::net::Credentials;

const MEDIA_TYPE: &str = "application/problem+json";
const RETRY_AFTER_SECONDS: &str = "1";

/// An error response. It is boxed, so that a handler's `Result` stays small.
pub struct Problem(Box<Details>);

struct Details {
    status: StatusCode,
    cause: Cause,
    /// The header that the status calls for.
    header: Option<(HeaderName, String)>,
    body: Value,
}

impl Problem {
    #[cold]
    pub fn new(status: StatusCode, cause: Cause, detail: impl Display) -> Self {
        let body = json!({
            "status": status.as_u16(),
            "title": status.canonical_reason(),
            "cause": cause.label(),
            "detail": detail.to_string(),
        });
        Self(Box::new(Details {
            status,
            cause,
            header: None,
            body,
        }))
    }

    pub fn request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, Cause::Request, detail)
    }

    pub fn unauthenticated(detail: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, Cause::Auth, detail)
            .with_header(header::WWW_AUTHENTICATE, Credentials::CHALLENGE)
    }

    pub fn wrong_method(allowed: &[Method]) -> Self {
        let allowed: Vec<_> = allowed.iter().map(Method::as_str).collect();
        let detail = format!("this route takes {}", allowed.join(" or "));
        Self::new(StatusCode::METHOD_NOT_ALLOWED, Cause::Request, detail)
            .with_header(header::ALLOW, allowed.join(", "))
    }

    pub fn too_many_connections() -> Self {
        let detail = "this node has as many clients as max_connections allows";
        Self::passing(Cause::Limit, detail)
    }

    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    pub fn detail(&self) -> &str {
        self.0.body["detail"].as_str().unwrap_or_default()
    }

    /// Adds a member to the body.
    pub fn with_member(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.body[name] = value.into();
        self
    }

    /// Counts the error, and makes its response.
    pub fn into_response(self, stats: &Stats) -> Response {
        stats.count_errors(self.0.cause, 1, self.detail());
        let mut response = response::whole(MEDIA_TYPE, self.0.body.to_string());
        *response.status_mut() = self.0.status;
        if let Some((name, value)) = self.0.header {
            let value = HeaderValue::try_from(value).expect("no client's text is in it");
            response.headers_mut().insert(name, value);
        }
        response
    }

    /// The same as bytes, for a connection that ends with no request for hyper to answer.
    pub fn into_last_bytes(self, stats: &Stats) -> Vec<u8> {
        let body = self.0.body.to_string();
        let response = self.into_response(stats);
        let mut text = format!("HTTP/1.1 {}\r\n", response.status());
        for (name, value) in response.headers() {
            text += &format!("{name}: {}\r\n", value.to_str().unwrap_or_default());
        }
        let length = body.len();
        format!("{text}content-length: {length}\r\nconnection: close\r\n\r\n{body}").into()
    }

    /// The same request can succeed later, or on another node.
    fn passing(cause: Cause, detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause, detail)
            .with_header(header::RETRY_AFTER, RETRY_AFTER_SECONDS)
    }

    fn with_header(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.0.header = Some((name, value.into()));
        self
    }
}

impl From<issue::Error> for Problem {
    #[cold]
    fn from(error: issue::Error) -> Self {
        let hint = match error.remedy() {
            Some(Remedy::CreateTag) => "; create it with IDGEN.CREATE on the Redis port",
            Some(Remedy::TakeText) => "; use POST /v1/tags/{tag}/ids",
            Some(Remedy::GiveKey) => "; use POST /v1/tags/{tag}/ids with an Idempotency-Key",
            Some(Remedy::LeaveOutKey) => "; leave out the Idempotency-Key",
            Some(Remedy::TakeBatch) => "; use nextId, or POST /v1/tags/{tag}/ids",
            // The others follow a change to a tag, which no route makes.
            _ => "",
        };
        let detail = format_args!("{error}{hint}");
        if error.retry() == Retry::Later {
            return Self::passing(error.cause(), detail);
        }
        let status = match error.cause() {
            _ if error.remedy() == Some(Remedy::CreateTag) => StatusCode::NOT_FOUND,
            Cause::Request | Cause::Protocol | Cause::Limit => StatusCode::BAD_REQUEST,
            Cause::Auth | Cause::Permission => StatusCode::FORBIDDEN,
            Cause::Exhausted => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.cause(), detail)
    }
}

impl From<Invalid> for Problem {
    fn from(error: Invalid) -> Self {
        Self::request(error)
    }
}
