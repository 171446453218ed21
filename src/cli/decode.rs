//! `idgen decode`.

use std::io::{self, BufRead, Write};
use std::process::ExitCode;

use super::output::remark;
use crate::clock::Clock;
use crate::config::Config;
use crate::model::{Decoded, pasted_id};

// The arguments of `idgen decode`. A doc comment here would replace the subcommand's help.
/// The arguments of `idgen decode`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The IDs; without any, one a line from standard input
    ids: Vec<String>,
    /// Their layout: standard, js, twitter, leaf, discord, instagram, mastodon, sonyflake,
    /// sonyflake2, or one from --config [default: guessed from each ID]
    #[arg(long, value_name = "NAME")]
    layout: Option<String>,
}

/// An ID that cannot be read is named on standard error, and the rest are still shown.
pub fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<ExitCode> {
    let (catalog, clock) = (&config.node.snowflakes.catalog, Clock::system());
    let layout = arguments.layout.as_ref().map(String::as_bytes);
    if let Some(name) = layout {
        catalog.find(name)?;
    }
    let lines: Box<dyn Iterator<Item = io::Result<Vec<u8>>>> = match &arguments.ids[..] {
        [] => Box::new(io::stdin().lock().split(b'\n')),
        ids => Box::new(ids.iter().map(|id| Ok(id.clone().into_bytes()))),
    };
    let (mut out, mut status) = (io::stdout().lock(), ExitCode::SUCCESS);
    for line in lines {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let id = pasted_id(&line);
        if id.is_empty() {
            continue;
        }
        match catalog.decode(id.as_bytes(), layout, clock.wall()) {
            Ok(decoded) => match writeln!(out, "{id} {}", describe(&decoded)) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                written => written?,
            },
            Err(error) => {
                remark!("idgen: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn describe(decoded: &Decoded<'_>) -> String {
    let time = decoded
        .time
        .map(|time| format!(" time={time} unix_ms={}", time.0))
        .unwrap_or_default();
    let fields: String = decoded
        .fields
        .iter()
        .map(|(name, value)| format!(" {name}={value}"))
        .collect();
    let warning = decoded
        .warning
        .as_ref()
        .map(|warning| format!(" warning={warning:?}"))
        .unwrap_or_default();
    format!("layout={}{time}{fields}{warning}", decoded.layout)
}
