//! Moving in, moving out and raising. Each test named `the_steps_..` follows a page of
//! `docs/migrating/` under load.

#[cfg(not(feature = "services"))]
#[path = "../support/services/mod.rs"]
mod services;
#[path = "../support/mod.rs"]
mod support;

mod common;
#[cfg(feature = "services")]
mod export;
#[cfg(feature = "services")]
mod other_systems;
mod raise;
#[cfg(feature = "services")]
mod redis;
mod stores;
mod tables;

#[cfg(feature = "services")]
use support::services;
