//! Lua scripts, as Redis runs them. It knows nothing of stores or sockets.
//!
//! The language is Lua 5.4, whose integers hold an ID exactly, made to behave like Redis's 5.1.
//! A script reaches the world only through the function that [`Engine::run`] is given. It ends
//! within the bounds of [`limits`], and leaves nothing behind for the next script.

mod cache;
mod command;
mod engine;
mod error;
mod library;
pub mod limits;
mod reply;
mod source;
#[cfg(test)]
mod tests;

pub use cache::ScriptCache;
pub use engine::Engine;
pub use error::ScriptError;
pub use reply::Reply;
pub use source::{Script, Sha};
