//! The handlers, one file for each family of commands.

pub mod client;
pub mod connection;
pub mod decode;
pub mod draw;
mod ids;
pub mod info;
pub mod keys;
pub mod options;
pub mod scan;
pub mod snowflakes;
pub mod transaction;
pub mod uuids;
