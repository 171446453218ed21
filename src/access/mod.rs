//! Who may use the node, and what each of them may do, whatever the protocol.
//!
//! A protocol turns a name and a password into a [`Login`], with [`Users`]. It then serves the
//! caller with an issuer that acts as that login's [`User`].

mod pattern;
mod user;
mod users;

use std::time::Duration;

pub use pattern::TagPattern;
pub use user::{Actor, Denied, Right, User};
pub use users::{Account, Accounts, Login, Users};

/// How long a connection may hold a place under `max_connections` without authenticating.
pub const LOGIN_TIME: Duration = Duration::from_secs(10);
