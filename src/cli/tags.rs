//! `idgen tags`.

use std::io::{self, BufWriter, Write};

use anyhow::ensure;
use serde_json::Value;

use super::backend;
use crate::clock::Clock;
use crate::config::Config;
use crate::issue::{Description, TagInfo};
use crate::migrate::Listing;
use crate::model::{Glob, RangeUse};

/// The table is printed in parts of about this many rows, so that its memory is bounded.
const ROWS_AT_ONCE: usize = 50_000;

const HEADINGS: [&str; 6] = ["TAG", "MAX_ID", "FLOOR", "USED", "LEFT", "OPTIONS"];

/// The fields of a tag's description that only a running node knows.
const OF_A_NODE: [&str; 4] = ["last_id", "step", "buffered", "runway_seconds"];

/// The arguments of `idgen tags`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Which tags to list, as for SCAN; put it in quotes
    #[arg(default_value = "*")]
    pattern: String,
    /// Print a JSON array, with IDs as strings
    #[arg(long)]
    json: bool,
}

/// A form in which the tags are printed.
enum Printer {
    Table {
        rows: Vec<[String; HEADINGS.len()]>,
        widths: [usize; HEADINGS.len()],
    },
    Json {
        printed: usize,
    },
}

/// Writes nothing to the store.
pub async fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<()> {
    let deployment = backend::open(config).await?;
    let pattern = Glob::new(arguments.pattern.as_bytes());
    let mut listing = Listing::new(&*deployment.store, &pattern, Clock::system().wall());
    let mut printer = if arguments.json {
        Printer::Json { printed: 0 }
    } else {
        Printer::Table {
            rows: vec![HEADINGS.map(Into::into)],
            widths: [0; HEADINGS.len()],
        }
    };
    let mut out = BufWriter::new(io::stdout());
    while let Some(page) = listing.next().await? {
        for (tag, row) in page {
            let info = TagInfo {
                tag,
                range: RangeUse::of(&row.options, row.max_id, config.node.segments.site),
                options: row.options,
                floor: row.floor,
                max_id: Some(row.max_id),
                here: None,
            };
            printer.add(&info, &mut out)?;
        }
    }
    printer.finish(&mut out)?;
    let damaged = listing.damaged();
    ensure!(
        damaged == 0,
        "the list lacks the {damaged} damaged tags that are named above"
    );
    Ok(())
}

impl Printer {
    fn add(&mut self, info: &TagInfo, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Table { rows, widths } => {
                rows.push(cells(info));
                if rows.len() == ROWS_AT_ONCE {
                    print_rows(&std::mem::take(rows), widths, out)?;
                }
            }
            Self::Json { printed } => {
                let opening = if *printed == 0 { '[' } else { ',' };
                write!(out, "{opening}\n{}", object(info))?;
                *printed += 1;
            }
        }
        Ok(())
    }

    fn finish(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Table { rows, mut widths } => print_rows(&rows, &mut widths, out)?,
            Self::Json { printed: 0 } => writeln!(out, "[]")?,
            Self::Json { .. } => writeln!(out, "\n]")?,
        }
        out.flush()
    }
}

fn cells(info: &TagInfo) -> [String; HEADINGS.len()] {
    [
        // A table that another program has filled can have control characters in its names.
        info.tag.as_str().replace(char::is_control, "\u{fffd}"),
        info.max_id.unwrap_or_default().to_string(),
        info.floor.to_string(),
        format!("{}%", info.range.percent()),
        info.range.left().to_string(),
        info.options.to_string(),
    ]
}

/// A column only ever grows, so that the parts of a long table mostly line up.
fn print_rows(
    rows: &[[String; HEADINGS.len()]],
    widths: &mut [usize; HEADINGS.len()],
    out: &mut impl Write,
) -> io::Result<()> {
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let [tag_width, number_widths @ .., _] = *widths;
    for [tag, numbers @ .., options] in rows {
        write!(out, "{tag:tag_width$}")?;
        for (number, width) in numbers.iter().zip(number_widths) {
            write!(out, "  {number:>width$}")?;
        }
        writeln!(out, "  {options}")?;
    }
    Ok(())
}

fn object(info: &TagInfo) -> String {
    let mut members = vec![format!("\"tag\":{}", Value::from(info.tag.as_str()))];
    info.describe(|name, field| {
        if !OF_A_NODE.contains(&name) {
            members.push(format!("\"{name}\":{}", Value::from(field)));
        }
    });
    format!("{{{}}}", members.join(","))
}
