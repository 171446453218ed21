//! One node on SQLite, seen from outside: the real binary, over real sockets.

use testkit as support;

mod backpressure;
mod cli;
#[cfg(feature = "services")]
mod clocks;
mod config;
mod connection;
mod counters;
mod database;
mod decoding;
#[cfg(feature = "services")]
mod default_layout;
mod default_step;
mod document_times;
mod durability;
mod formatted;
mod hashes;
mod introspection;
mod keys;
mod layouts;
mod leasing;
#[cfg(feature = "services")]
mod like_redis;
mod limits;
mod listeners;
mod passwords;
mod pipelines;
mod raising;
#[cfg(feature = "services")]
mod recipes_like_redis;
mod runaway_scripts;
mod scrambled;
mod scripts;
mod snowflakes;
mod startup;
mod tls;
#[cfg(feature = "services")]
mod transactions_like_redis;
mod uuids;
mod watching;
