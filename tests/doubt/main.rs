//! Accidents with real stores, after which idgen must refuse or repair, and never repeat an ID.

mod common;
#[cfg(feature = "services")]
mod mysql;
#[cfg(feature = "services")]
mod postgres;
#[cfg(feature = "services")]
mod promotion;
mod sqlite;
