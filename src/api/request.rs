//! From a request to its route's handler: reading it, and the checks that every route shares.

use std::borrow::Cow;
use std::future::poll_fn;
use std::pin::Pin;

use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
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
use crate::issue::{Cause, Issuer};
use crate::net::Credentials;

/// What a handler is given.
pub struct Call<'a> {
    pub issuer: Issuer,
    pub path: &'a str,
    /// What the path has in place of its route's name in braces, decoded.
    pub variable: Cow<'a, [u8]>,
    pub parameters: Parameters<'a>,
}

/// Fails only if the request's body cannot be read.
pub async fn answer(
    request: Request<Incoming>,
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
    let answer = match check(route, variable, &head, &body, service) {
        Ok(mut call) => route.answer(&mut call).await,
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
    Ok(Call {
        issuer: authenticate(credentials, service)?,
        path: head.uri.path(),
        variable: percent_decode_str(variable).into(),
        parameters,
    })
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

fn authenticate(credentials: Option<Credentials>, service: &Service) -> Result<Issuer, Problem> {
    let login = match credentials {
        Some(given) => given.log_in(&service.users),
        None => service.users.anonymous(),
    };
    let Some(login) = login else {
        return Err(Problem::unauthenticated("the password is missing or wrong"));
    };
    Ok(service.issuer.acting_as(login.user(), "HTTP API"))
}

fn no_such_route() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        Cause::Request,
        "no such path; /v1/openapi.json lists the routes, and a slash in a tag is written %2F",
    )
}
