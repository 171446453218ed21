//! What the page's two boxes ask: which tags begin so, and what an ID holds.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::Monitor;
use super::status::TagView;
use crate::clock::UnixMs;
use crate::model::{Decoded, Invalid, Tag};
use crate::segment::SegmentError;
use crate::store::Position;

const MAX_MATCHES: usize = 20;

#[derive(Deserialize)]
pub struct Search {
    prefix: String,
}

#[derive(Serialize)]
pub struct Matches {
    tags: Vec<TagView>,
    more: bool,
}

/// By prefix, which the store's index answers as quickly among a million tags as among ten.
pub async fn tags(
    State(monitor): State<Arc<Monitor>>,
    Query(search): Query<Search>,
) -> Result<Json<Matches>, Refusal> {
    let segments = &monitor.parts.service.node.segments;
    let prefix = Tag::parse(search.prefix.as_bytes())?;
    let mut names = segments
        .scan(&Position::After(prefix.clone()), MAX_MATCHES + 1)
        .await?;
    names.retain(|name| name.as_str().starts_with(prefix.as_str()));
    names.insert(0, prefix);
    let rows = segments.read_rows(&names).await?;
    let mut found = names.iter().zip(rows).filter_map(|(tag, row)| {
        let row = row?;
        let mut view = TagView::new(segments, tag, &row.options);
        view.max_id = Some(row.max_id.to_string());
        Some(view)
    });
    let tags = found.by_ref().take(MAX_MATCHES).collect();
    Ok(Json(Matches {
        tags,
        more: found.next().is_some(),
    }))
}

#[derive(Deserialize)]
pub struct Pasted {
    id: String,
    #[serde(default)]
    layout: String,
}

#[derive(Serialize)]
pub struct Reading {
    layout: String,
    time: Option<String>,
    unix_ms: Option<UnixMs>,
    /// Names and values, high to low.
    fields: Vec<(String, String)>,
}

pub async fn decode(
    State(monitor): State<Arc<Monitor>>,
    Query(Pasted { id, layout }): Query<Pasted>,
) -> Result<Json<Reading>, Refusal> {
    let node = &monitor.parts.service.node;
    let named = Some(layout.as_bytes()).filter(|name| !name.is_empty());
    let Decoded {
        layout,
        time,
        fields,
    } = node
        .snowflakes
        .catalog()
        .decode(id.trim().as_bytes(), named, node.clock.wall())?;
    Ok(Json(Reading {
        layout: layout.into(),
        time: time.map(|time| time.to_string()),
        unix_ms: time,
        fields: fields
            .into_iter()
            .map(|(name, value)| (name.into(), value.to_string()))
            .collect(),
    }))
}

/// Sent as plain text.
pub struct Refusal(StatusCode, String);

impl From<Invalid> for Refusal {
    fn from(error: Invalid) -> Self {
        Self(StatusCode::BAD_REQUEST, error.0)
    }
}

impl From<SegmentError> for Refusal {
    fn from(error: SegmentError) -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("cannot search the store: {error}"),
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}
