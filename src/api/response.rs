//! Responses: their headers, and IDs and descriptions as their bodies.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use hyper::body::{Frame, SizeHint};
use hyper::header::{self, HeaderValue};
use serde_json::Value;

use crate::issue::{Description, IdWriter, Written};
use crate::model::Run;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain;charset=UTF-8";

/// Room for one usual ID with a list's opening and closing, so that a buffer seldom grows.
const SPARE_BYTES: usize = 64;

pub type Response = hyper::Response<Body>;

/// The bytes of a response that have not been sent yet.
pub struct Body {
    first: Option<Bytes>,
    /// Each is made when the client has read enough of those before it.
    later_slices: Option<BoxStream<'static, Bytes>>,
}

/// How a route writes a list of IDs. Commas separate them.
pub struct ListFormat {
    pub media_type: &'static str,
    pub opening: &'static str,
    pub items: Items,
    pub closing: &'static str,
}

/// How each ID of a list is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Items {
    Bare,
    JsonStrings,
}

/// One slice of a list. It writes a comma after every ID.
pub struct Slice {
    bytes: Vec<u8>,
    items: Items,
}

impl ListFormat {
    /// Nothing but the IDs.
    pub const PLAIN: Self = Self {
        media_type: TEXT,
        opening: "",
        items: Items::Bare,
        closing: "",
    };

    /// A list of at least one ID. `write` adds the next of them each time that it is called.
    pub fn respond(
        &'static self,
        mut write: impl FnMut(&mut Slice) -> Written + Send + 'static,
    ) -> Response {
        let (first, written) = self.slice(self.opening, &mut write);
        let mut response = whole(self.media_type, first);
        if written == Written::Part {
            let slices = stream::unfold(Some(write), move |write| async move {
                let mut write = write?;
                let_others_run().await;
                let (slice, written) = self.slice("", &mut write);
                Some((slice, (written == Written::Part).then_some(write)))
            });
            response.body_mut().later_slices = Some(slices.boxed());
        }
        response
    }

    fn slice(&self, opening: &str, write: impl FnOnce(&mut Slice) -> Written) -> (Bytes, Written) {
        let mut slice = Slice {
            bytes: Vec::with_capacity(SPARE_BYTES),
            items: self.items,
        };
        slice.bytes.extend_from_slice(opening.as_bytes());
        let written = write(&mut slice);
        if written == Written::All {
            slice.bytes.pop();
            slice.bytes.extend_from_slice(self.closing.as_bytes());
        }
        (slice.bytes.into(), written)
    }
}

/// hyper polls a pending body again at once, which would end a plain yield before any other
/// connection had a turn. Another task cannot end before that.
async fn let_others_run() {
    let _ = tokio::spawn(tokio::task::yield_now()).await;
}

/// A response whose body is at hand. No cache may keep it, since a cached ID is a duplicate.
pub fn whole(media_type: &'static str, bytes: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Body {
        first: Some(bytes.into()),
        later_slices: None,
    });
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A description as a JSON object, with its fields in their order.
pub fn describing(description: &impl Description) -> Response {
    let mut members = Vec::new();
    description.describe(|name, field| {
        members.push(format!("{}:{}", Value::from(name), Value::from(field)));
    });
    whole(JSON, format!("{{{}}}", members.join(",")))
}

impl Slice {
    #[inline]
    fn write_unescaped(&mut self, pieces: &[&str]) {
        if self.items == Items::JsonStrings {
            self.bytes.push(b'"');
        }
        for piece in pieces {
            self.bytes.extend_from_slice(piece.as_bytes());
        }
        match self.items {
            Items::JsonStrings => self.bytes.extend_from_slice(b"\","),
            Items::Bare => self.bytes.push(b','),
        }
    }
}

impl IdWriter for Slice {
    #[inline]
    fn write_integer(&mut self, id: u64) {
        self.write_unescaped(&[itoa::Buffer::new().format(id)]);
    }

    fn write_integers(&mut self, ids: Run) {
        let end = ids.first + ids.count * ids.stride;
        let longest = itoa::Buffer::new().format(end).len() + r#""","#.len();
        self.bytes.reserve(ids.count as usize * longest);
        for id in ids.ids() {
            self.write_integer(id);
        }
    }

    fn write_text(&mut self, pieces: &[&str]) {
        let is_special = |byte| matches!(byte, b'"' | b'\\' | ..b' ');
        let needs_escapes = pieces.iter().any(|piece| piece.bytes().any(is_special));
        if needs_escapes && self.items == Items::JsonStrings {
            let string = format!("{},", Value::from(pieces.concat()));
            self.bytes.extend_from_slice(string.as_bytes());
        } else {
            self.write_unescaped(pieces);
        }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match (self.first.take(), &mut self.later_slices) {
            (None, Some(slices)) => slices.poll_next_unpin(cx),
            (first, _) => Poll::Ready(first),
        };
        next.map(|bytes| Some(Ok(Frame::data(bytes?))))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.later_slices.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.later_slices {
            Some(_) => SizeHint::default(),
            None => SizeHint::with_exact(self.first.as_ref().map_or(0, Bytes::len) as u64),
        }
    }
}
