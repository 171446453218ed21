//! Moving in, moving out and raising. Each test named `the_steps_..` follows a page of
//! `docs/migrating/` under load.

use testkit::{self as support, services};

mod common;
#[cfg(feature = "services")]
mod export;
#[cfg(feature = "services")]
mod finishing;
#[cfg(feature = "services")]
mod hashes;
mod margins;
#[cfg(feature = "services")]
mod other_systems;
mod periods;
mod raise;
#[cfg(feature = "services")]
mod redis;
mod stores;
mod tables;
mod trust;
