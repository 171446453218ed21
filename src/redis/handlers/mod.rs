//! The handlers, one file for each family of commands. Each parses its request, calls the issuer,
//! and writes the result.

pub mod client;
pub mod command;
pub mod connection;
pub mod decode;
pub mod deployment;
mod description;
pub mod draw;
pub mod expiring;
pub mod hashes;
mod ids;
pub mod keys;
pub mod kill;
pub mod options;
pub mod scan;
pub mod script;
mod seg_options;
pub mod server;
pub mod set;
pub mod transaction;
pub mod watch;
