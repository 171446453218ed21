//! What subcommands print. Its reader may leave early, as `head` does, and that is no failure.

use std::fmt::Arguments;
use std::io::{self, ErrorKind, Write};

/// As `println!`, for a report on work that must go on even if nobody reads the report.
macro_rules! say {
    ($($words:tt)*) => {
        $crate::cli::output::write_line(std::io::stdout(), format_args!($($words)*))
    };
}

/// The same on standard error.
macro_rules! remark {
    ($($words:tt)*) => {
        $crate::cli::output::write_line(std::io::stderr(), format_args!($($words)*))
    };
}

pub(super) use {remark, say};

pub fn write_line(mut out: impl Write, line: Arguments<'_>) {
    let _ = writeln!(out, "{line}");
}

/// For a subcommand whose only work is to print.
pub fn allow_closed_pipe(result: anyhow::Result<()>) -> anyhow::Result<()> {
    let is_closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match result {
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(()),
        other => other,
    }
}
