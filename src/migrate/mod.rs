//! Moves counters into a store and out of it, and raises them after a restore.
//!
//! No write here lowers a bound, so each job is safe to interrupt and to repeat.

mod ceilings;
pub mod export;
pub mod import;
mod job;
mod list;
mod pages;
mod parents;
mod placeholder;
pub mod raise;
mod raiser;
pub mod redis;
mod summary;

pub use job::Mode;
pub use list::Listing;
pub use summary::Summary;
