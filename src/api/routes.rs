//! Every route: its path, its methods, its parameters, and what answers it.

use hyper::Method;

use super::problem::Problem;
use super::request::Call;
use super::response::Response;
use super::tinyid::Form;
use super::{leaf, tinyid, v1};

/// One path of the API.
pub struct Route {
    /// A name in braces stands for one segment. A path has at most one.
    pub path: &'static str,
    pub methods: &'static [Method],
    pub(super) dialect: Dialect,
    handler: Handler,
}

/// Whose conventions a route follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// It takes these parameters in the query, and refuses any other.
    V1(&'static [&'static str]),
    Leaf,
    Tinyid,
}

/// An enum and not a function, so that a request's future needs no box.
#[derive(Clone, Copy)]
enum Handler {
    TagIds,
    Snowflakes,
    Uuids,
    Decode,
    TagInfo,
    OpenApi,
    LeafSegment,
    LeafSnowflake,
    TinyidIds(Form),
    TinyidSegment(Form),
}

const GET: &[Method] = &[Method::GET];
const POST: &[Method] = &[Method::POST];
const GET_OR_POST: &[Method] = &[Method::GET, Method::POST];

#[rustfmt::skip]
pub static ROUTES: [Route; 12] = {
    use Dialect::*;
    use Form::*;
    use Handler::*;
    [
        route(GET_OR_POST, "/api/segment/get/{key}", Leaf, LeafSegment),
        route(GET_OR_POST, "/api/snowflake/get/{key}", Leaf, LeafSnowflake),
        route(POST, "/v1/tags/{tag}/ids", V1(&["count", "at"]), TagIds),
        route(POST, "/v1/snowflakes", V1(&["layout", "count"]), Snowflakes),
        route(POST, "/v1/uuids", V1(&["version", "count"]), Uuids),
        route(GET, "/v1/decode/{id}", V1(&["layout", "tag"]), Decode),
        route(GET, "/v1/tags/{tag}", V1(&["at"]), TagInfo),
        route(GET, "/v1/openapi.json", V1(&[]), OpenApi),
        route(GET_OR_POST, "/tinyid/id/nextId", Tinyid, TinyidIds(Json)),
        route(GET_OR_POST, "/tinyid/id/nextIdSimple", Tinyid, TinyidIds(Simple)),
        route(GET_OR_POST, "/tinyid/id/nextSegmentId", Tinyid, TinyidSegment(Json)),
        route(GET_OR_POST, "/tinyid/id/nextSegmentIdSimple", Tinyid, TinyidSegment(Simple)),
    ]
};

const fn route(
    methods: &'static [Method],
    path: &'static str,
    dialect: Dialect,
    handler: Handler,
) -> Route {
    Route {
        path,
        methods,
        dialect,
        handler,
    }
}

impl Route {
    /// The route of a path, and what the path has in place of the name in braces.
    pub(super) fn find(path: &str) -> Option<(&'static Self, &str)> {
        // Leaf and Tinyid take a final slash, and Leaf's callers need one after a key with a dot.
        let path = path.strip_suffix('/').unwrap_or(path);
        ROUTES
            .iter()
            .find_map(|route| Some((route, route.variable_in(path)?)))
    }

    fn variable_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some((before, rest)) = self.path.split_once('{') else {
            return (path == self.path).then_some("");
        };
        let variable = path.strip_prefix(before)?;
        let variable = variable.strip_suffix(rest.split_once('}')?.1)?;
        (!variable.contains('/')).then_some(variable)
    }

    pub(super) fn takes_idempotency_key(&self) -> bool {
        matches!(self.handler, Handler::TagIds)
    }

    pub(super) async fn answer(&self, call: &mut Call<'_>) -> Result<Response, Problem> {
        match self.handler {
            Handler::TagIds => v1::tag_ids(call).await,
            Handler::Snowflakes => v1::snowflakes(call).await,
            Handler::Uuids => v1::uuids(call),
            // These are boxed, so that a request for IDs does not carry the room that they take.
            Handler::Decode => Box::pin(v1::decode(call)).await,
            Handler::TagInfo => Box::pin(v1::tag_info(call)).await,
            Handler::TinyidSegment(form) => Box::pin(tinyid::segment(call, form)).await,
            Handler::OpenApi => Ok(v1::open_api()),
            Handler::LeafSegment => leaf::segment(call).await,
            Handler::LeafSnowflake => leaf::snowflake(call).await,
            Handler::TinyidIds(form) => tinyid::ids(call, form).await,
        }
    }
}
