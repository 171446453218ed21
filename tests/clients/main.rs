//! Real clients with their default settings, and the examples of `docs/clients.md`.
#![cfg(feature = "services")]

use testkit as support;

mod cluster;
mod differences;
mod examples;
mod libraries;
mod redis_tools;
mod rust_example;
mod script;
mod workers;
