//! Every path, who may see it, and the headers of every response.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json, Router, middleware};

use super::status::Status;
use super::{AppState, access, gauges, lookup};
use crate::access::User;
use crate::issue::Issuer;

/// The page's own files are all that a browser may load or run, and no script can write markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub fn router(app: Arc<AppState>) -> Router {
    let guarded = Router::new()
        .route(
            "/",
            file("text/html; charset=utf-8", include_str!("page/index.html")),
        )
        .route(
            "/style.css",
            file("text/css; charset=utf-8", include_str!("page/style.css")),
        )
        .route(
            "/icon.svg",
            file("image/svg+xml", include_str!("page/icon.svg")),
        )
        .route("/main.js", file(SCRIPT, include_str!("page/main.js")))
        .route("/health.js", file(SCRIPT, include_str!("page/health.js")))
        .route(
            "/problems.js",
            file(SCRIPT, include_str!("page/problems.js")),
        )
        .route("/views.js", file(SCRIPT, include_str!("page/views.js")))
        .route("/format.js", file(SCRIPT, include_str!("page/format.js")))
        .route("/dom.js", file(SCRIPT, include_str!("page/dom.js")))
        .route("/status", get(status))
        .route("/tags", get(lookup::tags))
        .route("/decode", get(lookup::decode))
        .route_layer(middleware::from_fn_with_state(app.clone(), access::guard));
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .merge(guarded)
        .fallback((
            StatusCode::NOT_FOUND,
            "no such path; try /, /healthz, /readyz or /metrics\n",
        ))
        .layer(middleware::map_response(async |response: Response| {
            (HEADERS, response)
        }))
        .with_state(app)
}

fn file(kind: &'static str, text: &'static str) -> MethodRouter<Arc<AppState>> {
    get(([(header::CONTENT_TYPE, kind)], text))
}

/// The store has no say: its outage would take every node out of the balancer at once.
async fn ready(State(app): State<Arc<AppState>>) -> impl IntoResponse {
    if app.config.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

async fn metrics(State(app): State<Arc<AppState>>) -> impl IntoResponse {
    // Metrics name no tag, and are of the whole node.
    let issuer = app.config.issuer.acting_as(User::unrestricted(), "metrics");
    gauges::update(&Status::of(&app, &issuer).await);
    let text = app.config.metrics.render(app.config.issuer.stats());
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text,
    )
}

async fn status(
    State(app): State<Arc<AppState>>,
    Extension(issuer): Extension<Issuer>,
) -> Json<Status> {
    Json(Status::of(&app, &issuer).await)
}
