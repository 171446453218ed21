//! The Redis protocol: bytes to borrowed requests, and replies to bytes. It knows nothing of IDs.
//!
//! Requests have their own flat parser, because a general decoder recurses, has no limits and is
//! too slow for the request path. The tests hold it to the `redis-protocol` crate.

mod inline;
mod parser;
mod replies;
mod value;

pub use parser::{Limits, Parser, ProtocolError, Request, integer, repeats};
pub use replies::{LargeIntegers, Protocol, Replies};
pub use value::Value;
