//! What an operator sees of a node: health checks, metrics, the status page, and the shipped files.

use testkit as support;

mod access;
#[cfg(feature = "services")]
mod alerts;
#[cfg(feature = "services")]
mod browser;
mod connections;
mod fairness;
mod health;
mod logs;
mod metrics;
#[cfg(feature = "services")]
mod page;
mod rules;
mod status;
mod web;
