//! Why a script gave no reply.

use super::Sha;
use super::limits::{Limit, MAX_SOURCE_BYTES};

/// A script's failure. Its text is a whole error reply on one line, beginning with the code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    #[error("ERR the script is longer than {MAX_SOURCE_BYTES} bytes; shorten it")]
    TooLong,
    #[error("ERR {0}")]
    Shebang(String),
    #[error("ERR Error compiling script (new function): {0}")]
    Syntax(String),
    /// The script raised an error, or did not catch that of a command.
    #[error("{message} script: {sha}, on @user_script:{line}.")]
    Raised {
        message: String,
        sha: Sha,
        line: usize,
    },
    #[error("ERR the script was stopped because {0}; do that work in the application")]
    Stopped(#[from] Limit),
    #[error("ERR the script's reply has a '{0}' field; return numbers, strings or arrays")]
    Resp3Reply(&'static str),
    /// The interpreter failed outside the script.
    #[error("ERR the script could not be run: {0}")]
    Interpreter(String),
}

impl From<mlua::Error> for ScriptError {
    fn from(error: mlua::Error) -> Self {
        Self::Interpreter(one_line(error.to_string().as_bytes()))
    }
}

/// Text that can stand in a status or an error reply, which a line break would end.
pub(super) fn one_line(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(['\r', '\n'], " ")
}
