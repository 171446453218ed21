//! Results as Markdown tables.

use crate::figure::Figure::{self, CpuPerId, LoadCpu, P50, P99, P999, ServerCpu};
use crate::results::{Results, Verdict};
use crate::scenario::Goal;

const DETAILS: [Figure; 6] = [P50, P99, P999, CpuPerId, ServerCpu, LoadCpu];

pub const LEGEND: &str = "\
A load is connections x pipeline depth, 50 x 128 unless named. Rates count IDs, and a command that
gives none as one. A ratio is the median over the rounds of idgen's figure divided by that of the best
side it is compared with. Latencies are of a whole pipeline. Where the load's CPU is near 100% and the
server's is not, the load was the limit.";

pub fn print_group(group: &str, results: &[Results]) {
    println!("\n## {group}\n");
    let header = [
        "scenario",
        "idgen",
        "compared with",
        "ratio",
        "goal",
        "result",
    ];
    print_table(
        &header,
        results
            .iter()
            .flat_map(Results::verdicts)
            .map(|verdict| summary(&verdict))
            .collect(),
    );
    let details: Vec<_> = results.iter().flat_map(details).collect();
    if !details.is_empty() {
        println!();
        print_table(
            &[&["scenario", "server"][..], &DETAILS.map(Figure::name)].concat(),
            details,
        );
    }
}

pub fn summary(verdict: &Verdict) -> Vec<String> {
    let show = |value| verdict.figure.show(value);
    let others: Vec<_> = verdict
        .others
        .iter()
        .map(|(label, value)| format!("{label} {}", show(*value)))
        .collect();
    let goal = match verdict.goal {
        Goal::Times(least) => format!("{least}x"),
        Goal::AtMostTimes(most) => format!("at most {most}x"),
        Goal::AtLeast(least) => show(least),
        Goal::Under(bound) => format!("under {}", show(bound)),
        Goal::Shown => String::new(),
    };
    let ratio = verdict
        .ratio
        .map(|ratio| format!("{ratio:.2}x"))
        .unwrap_or_default();
    let result = verdict
        .held()
        .map_or("", |held| if held { "held" } else { "missed" });
    vec![
        verdict.title.replace('*', "\\*"),
        show(verdict.value),
        others.join(", "),
        ratio,
        goal,
        result.into(),
    ]
}

fn details(results: &Results) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (at, side) in results.scenario.sides.iter().enumerate() {
        let cells =
            DETAILS.map(|figure| results.median(at, figure).map(|value| figure.show(value)));
        if cells.iter().any(Option::is_some) {
            let name = if at == 0 {
                results.scenario.name.replace('*', "\\*")
            } else {
                String::new()
            };
            rows.push(
                [name, side.label.clone()]
                    .into_iter()
                    .chain(cells.map(Option::unwrap_or_default))
                    .collect(),
            );
        }
    }
    rows
}

/// Padded, so that it reads in a terminal too.
fn print_table(header: &[&str], mut rows: Vec<Vec<String>>) {
    rows.insert(0, header.iter().map(|&name| name.into()).collect());
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for row in rows {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell:width$}"))
            .collect();
        println!("| {} |", cells.join(" | "));
    }
}
