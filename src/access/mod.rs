//! Who may use the node, whatever the protocol.

mod passwords;

pub use passwords::Passwords;
