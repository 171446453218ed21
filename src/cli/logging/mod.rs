//! Logs go to standard error.

mod queue;

use std::io::{self, IsTerminal, stderr};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use queue::Queue;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use super::output::remark;
use crate::config::{LogFormat, LogLevel};

/// How long a process that is ending waits for its last lines to be read.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// Only a node has one.
static QUEUE: OnceLock<Queue> = OnceLock::new();

/// What a thread does with a line while standard error is not being read.
#[derive(Clone, Copy)]
pub enum WhenBlocked {
    /// For a tool, whose output must be whole and in order.
    Wait,
    /// For a node, which must go on serving.
    QueueOrDrop,
}

pub fn install(level: LogLevel, format: LogFormat, when_blocked: WhenBlocked) -> io::Result<()> {
    let writer = match when_blocked {
        WhenBlocked::Wait => BoxMakeWriter::new(stderr),
        WhenBlocked::QueueOrDrop => {
            let queue = QUEUE.get_or_init(Queue::default);
            let thread = thread::Builder::new().name("log".into());
            thread.spawn(|| queue.keep_writing(stderr()))?;
            BoxMakeWriter::new(move || queue)
        }
    };
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries log URLs and statements, which may hold passwords and keys. A database's own
    // warnings are let through, since one of them is that a commit was not replicated.
    let targets = Targets::new()
        .with_target("idgen", level)
        .with_target("sqlx::postgres::notice", level.min(Level::WARN));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        LogFormat::Text => layer.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(layer)
        .with(targets)
        .init();
    Ok(())
}

/// Says why the process is ending, after all that it has logged.
pub fn last_words(text: &str) {
    if let Some(queue) = QUEUE.get() {
        queue.push_last(&format!("{text}\n"));
        flush();
    } else {
        remark!("{text}");
    }
}

/// Gives the queued lines some time to be written.
pub fn flush() {
    if let Some(queue) = QUEUE.get() {
        queue.flush(LAST_WAIT);
    }
}
