//! An ID server that speaks the Redis protocol and never repeats an ID.
//!
//! One rule keeps that promise: a bound is durable in the store before anything is issued under
//! it. `docs/architecture.md` shows how the modules fit together. The library serves the binary
//! and its tests, and is not a stable API.

pub mod access;
pub mod api;
pub mod cli;
pub mod clock;
mod config;
pub mod failover;
mod http;
pub mod issue;
pub mod migrate;
pub mod model;
pub mod net;
pub mod node;
pub mod redis;
pub mod resp;
pub mod script;
pub mod segment;
pub mod snowflake;
pub mod store;
