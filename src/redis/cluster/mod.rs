//! The cluster port, on which the deployment looks like a Redis Cluster.
//!
//! Its sessions run the same commands as any other. `route` first decides whether a request is
//! this node's to answer, and `describe` shows the map of slots.

pub mod describe;
mod route;

pub use route::{divert, serves};
