//! Many teams on one node: users and their rights, the record of changes, and `max_jump`.

mod connections;
mod jumps;
mod listing;
mod logins;
mod record;
mod reload;
mod rights;
mod teams;
mod walk;
