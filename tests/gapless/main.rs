//! Gapless tags from outside: whatever happens, each key has one number and each number one key.

mod callers;
mod common;
mod moving;
mod requests;
#[cfg(feature = "services")]
mod servers;
mod sqlite;
