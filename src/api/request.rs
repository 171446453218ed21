//! From a request to its route's handler: reading it, and the checks that every route shares.

use std::borrow::Cow;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap, HeaderName};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;

use super::Service;
use super::guard::Progress;
use super::parameters::Parameters;
use super::problem::Problem;
use super::response::Response;
use super::routes::{Dialect, Route};
use super::tinyid;
use crate::access::User;
use crate::issue::{Cause, Issuer};
use crate::net::Credentials;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// What a handler is given.
pub struct Call<'a> {
    pub issuer: Issuer,
    pub path: &'a str,
    /// What the path has in place of its route's name in braces, decoded.
    pub variable: Cow<'a, [u8]>,
    pub parameters: Parameters<'a>,
    pub idempotency_key: Option<&'a [u8]>,
}

/// Fails only if the request's body cannot be read.
pub async fn answer(
    request: Request<Incoming>,
    address: &str,
    service: &Service,
    progress: &Progress,
) -> hyper::Result<Response> {
    let (head, body) = request.into_parts();
    let body = read_body(body).await?;
    progress.request_arrived();
    let stats = service.issuer.stats();
    let Some((route, variable)) = Route::find(head.uri.path()) else {
        return Ok(no_such_route().into_response(stats));
    };
    let answer = match check(route, variable, &head, &body, address, service) {
        Ok(mut call) => {
            progress.authenticated();
            route.answer(&mut call).await
        }
        Err(problem) => Err(problem),
    };
    Ok(match answer {
        Ok(response) => response,
        Err(problem) if route.dialect == Dialect::Tinyid => {
            tinyid::extend(problem).into_response(stats)
        }
        Err(problem) => problem.into_response(stats),
    })
}

/// The connection's guard limits its size.
async fn read_body(mut body: Incoming) -> hyper::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
        if let Some(data) = frame?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}

fn check<'a>(
    route: &Route,
    variable: &'a str,
    head: &'a Parts,
    body: &'a [u8],
    address: &str,
    service: &Service,
) -> Result<Call<'a>, Problem> {
    refuse_browsers(&head.headers)?;
    if !route.methods.contains(&head.method) {
        return Err(Problem::wrong_method(route.methods));
    }
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let parameters = match route.dialect {
        Dialect::V1(known) => Parameters::only(known, query, body)?,
        Dialect::Leaf => Parameters::default(),
        Dialect::Tinyid => Parameters::any(query, body),
    };
    let credentials = match parameters.text("token") {
        Some(token) => Some(Credentials::token(token)),
        None => Credentials::of(&head.headers),
    };
    let user = authenticate(credentials, service)?;
    Ok(Call {
        issuer: service.issuer.acting_as(user, address),
        path: head.uri.path(),
        variable: percent_decode_str(variable).into(),
        parameters,
        idempotency_key: idempotency_key(route, &head.headers)?,
    })
}

/// A route that ignored the key would let its caller believe that a retry gets the same ID.
fn idempotency_key<'a>(route: &Route, headers: &'a HeaderMap) -> Result<Option<&'a [u8]>, Problem> {
    let mut keys = headers.get_all(IDEMPOTENCY_KEY).iter();
    let Some(key) = keys.next() else {
        return Ok(None);
    };
    if !route.takes_idempotency_key() {
        return Err(Problem::request(
            "Idempotency-Key is only for POST /v1/tags/{tag}/ids on a GAPLESS tag; leave it out",
        ));
    }
    if keys.next().is_some() {
        return Err(Problem::request("Idempotency-Key is given twice"));
    }
    Ok(Some(key.as_bytes()))
}

/// Any web page can make its visitor's browser send a request, and so use up IDs.
fn refuse_browsers(headers: &HeaderMap) -> Result<(), Problem> {
    let mut names = headers.keys();
    if names.any(|name| name == header::ORIGIN || name.as_str() == "sec-fetch-site") {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            Cause::Auth,
            "a request with Origin or Sec-Fetch-Site is taken to be a browser's, and refused; \
             call this API from a server, or with curl",
        ));
    }
    Ok(())
}

/// Each request logs in anew, so a reload of the users applies to open connections.
fn authenticate(credentials: Option<Credentials>, service: &Service) -> Result<Arc<User>, Problem> {
    let users = &service.users;
    let (user, refusal) = match (credentials, &service.anonymous_user) {
        (Some(given), _) => (
            given.log_in(users).map(|login| login.user()),
            "the user name or the password is wrong",
        ),
        (None, Some(name)) => (
            users.named(name.as_bytes()),
            "this needs a password, since the user of --api-anonymous has been removed",
        ),
        (None, None) => (
            users.anonymous().map(|login| login.user()),
            "this needs a password; send it as Basic or Bearer, or start the node with \
             --api-anonymous",
        ),
    };
    user.ok_or_else(|| Problem::unauthenticated(refusal))
}

fn no_such_route() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        Cause::Request,
        "no such path; /v1/openapi.json lists the routes, and a slash in a tag is written %2F",
    )
}
