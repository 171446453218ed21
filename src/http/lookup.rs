//! What the page's two boxes ask: which tags have a prefix, and what an ID holds.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};

use super::AppState;
use super::status::TagView;
use crate::clock::UnixMs;
use crate::issue::{self, Issuer};
use crate::model::Tag;

const MAX_MATCHES: usize = 20;

/// The query of `/tags`.
#[derive(Deserialize)]
pub struct TagsQuery {
    prefix: String,
}

/// The answer of `/tags`.
#[derive(Serialize)]
pub struct Matches {
    tags: Vec<TagView>,
    more: bool,
}

pub async fn tags(
    Extension(issuer): Extension<Issuer>,
    Query(query): Query<TagsQuery>,
) -> Result<Json<Matches>, Refusal> {
    let prefix = Tag::parse(query.prefix.as_bytes()).map_err(Refusal::bad_request)?;
    // One more than is shown tells whether there are more.
    let found = issuer.tags_with_prefix(prefix, MAX_MATCHES + 1).await;
    let found = found.map_err(Refusal::search_failed)?;
    Ok(Json(Matches {
        more: found.len() > MAX_MATCHES,
        tags: found
            .into_iter()
            .take(MAX_MATCHES)
            .map(TagView::from)
            .collect(),
    }))
}

/// The query of `/decode`.
#[derive(Deserialize)]
pub struct DecodeQuery {
    id: String,
    /// If it is empty, the layout is guessed.
    #[serde(default)]
    layout: String,
}

/// The answer of `/decode`.
#[derive(Serialize)]
pub struct DecodedView {
    layout: String,
    time: Option<String>,
    unix_ms: Option<UnixMs>,
    /// Names and values, high to low.
    fields: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub async fn decode(
    State(app): State<Arc<AppState>>,
    Query(query): Query<DecodeQuery>,
) -> Result<Json<DecodedView>, Refusal> {
    let id = query.id.trim().as_bytes();
    let layout = Some(query.layout.as_bytes()).filter(|name| !name.is_empty());
    let decoded = app
        .config
        .issuer
        .decode(id, layout)
        .map_err(Refusal::bad_request)?;
    let fields = decoded.fields.into_iter();
    Ok(Json(DecodedView {
        layout: decoded.layout.into(),
        time: decoded.time.map(|time| time.to_string()),
        unix_ms: decoded.time,
        fields: fields
            .map(|(name, value)| (name.into(), value.to_string()))
            .collect(),
        warning: decoded.warning,
    }))
}

/// Why a lookup failed, which is sent as plain text.
pub struct Refusal(StatusCode, String);

impl Refusal {
    fn bad_request(error: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, error.to_string())
    }

    fn search_failed(error: issue::Error) -> Self {
        let text = format!("cannot search the store: {}", error.reason());
        Self(StatusCode::SERVICE_UNAVAILABLE, text)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}
