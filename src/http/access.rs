//! Who may see the status page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::AppState;
use crate::net::Credentials;

const NEEDS_PASSWORD: &str = "this needs a user's name and password, or the node's password with \
                              any user name\n";
const NEEDS_ADDRESS: &str = "this node has no password, so it shows its page only to localhost \
                             or an IP address; use one of those, or set a password\n";

/// Gives the request an issuer that acts as its user.
pub async fn guard(State(app): State<Arc<AppState>>, mut request: Request, next: Next) -> Response {
    let users = &app.config.users;
    let login = if let Some(login) = users.anonymous() {
        if !host(request.headers()).is_some_and(|host| cannot_be_rebound(host.host())) {
            return (StatusCode::FORBIDDEN, NEEDS_ADDRESS).into_response();
        }
        login
    } else if let Some(login) =
        Credentials::of(request.headers()).and_then(|given| given.log_in(users))
    {
        login
    } else if is_from_open_page(request.headers()) {
        // With a challenge, the browser would hold the request, and the page could not say why.
        return (StatusCode::UNAUTHORIZED, NEEDS_PASSWORD).into_response();
    } else {
        let challenge = [(header::WWW_AUTHENTICATE, Credentials::CHALLENGE)];
        return (StatusCode::UNAUTHORIZED, challenge, NEEDS_PASSWORD).into_response();
    };
    let issuer = app.config.issuer.acting_as(login.user(), "status page");
    request.extensions_mut().insert(issuer);
    next.run(request).await
}

/// Whether the page's own script sent this, with the password that opened the page.
fn is_from_open_page(headers: &HeaderMap) -> bool {
    headers.contains_key("x-requested-with") && headers.contains_key(header::AUTHORIZATION)
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.as_bytes().try_into().ok()
}

/// Any web site can point its own name at this node, and then read it through a visitor's browser.
fn cannot_be_rebound(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
