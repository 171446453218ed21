//! The HTTP API of one node, seen from outside.

mod callers;
mod connections;
mod errors;
mod leaf;
#[cfg(feature = "services")]
mod openapi;
mod tinyid;
mod v1;

use testkit::Idgen;

fn with_api() -> Idgen {
    Idgen::new().flags("--api 127.0.0.1:0")
}

#[track_caller]
fn numbers(ids: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u64> {
    let parse = |id: &str| id.parse().unwrap_or_else(|_| panic!("{id:?} is no number"));
    ids.into_iter().map(|id| parse(id.as_ref())).collect()
}
