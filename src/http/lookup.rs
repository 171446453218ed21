//! What the page's two boxes ask: which tags have a prefix, and what an ID holds.

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::status::TagView;
use crate::clock::UnixMs;
use crate::issue::Issuer;
use crate::model::{Tag, pasted_id};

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
    /// Why only the tags in memory were searched, if they were.
    store_trouble: Option<String>,
}

pub async fn tags(
    Extension(issuer): Extension<Issuer>,
    Query(query): Query<TagsQuery>,
) -> Result<Json<Matches>, Refusal> {
    let parse = |text: &str| Tag::parse(text.as_bytes());
    // A tag may have spaces, but those around a pasted name are seldom part of it.
    let as_typed = query.prefix.trim_matches(char::is_control);
    let mut found = issuer.search(&parse(as_typed)?, MAX_MATCHES).await;
    if found.tags.is_empty() && as_typed.trim() != as_typed {
        found = issuer.search(&parse(as_typed.trim())?, MAX_MATCHES).await;
    }
    Ok(Json(Matches {
        tags: found.tags.into_iter().map(TagView::from).collect(),
        more: found.more,
        store_trouble: found.store_error.map(|error| error.reason().into()),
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
    Extension(issuer): Extension<Issuer>,
    Query(query): Query<DecodeQuery>,
) -> Result<Json<DecodedView>, Refusal> {
    let id = pasted_id(&query.id);
    // The page's list of layouts keeps its choice from one ID to the next.
    let has_layout = !query.layout.is_empty() && Uuid::try_parse(&id).is_err();
    let layout = has_layout.then_some(query.layout.as_bytes());
    let decoded = issuer.decoder(layout)(id.as_bytes())?;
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

/// What is wrong with a query, which is sent as plain text.
pub struct Refusal(String);

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, self.0 + "\n").into_response()
    }
}
