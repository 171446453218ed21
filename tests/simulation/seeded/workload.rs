//! Clients that send every kind of request, to any node, without waiting for each other.

use std::sync::Arc;
use std::time::Duration;

use idgen::clock::UnixMs;
use idgen::model::{DocumentTime, Format, Options, Scramble, TagKind};
use idgen::segment::{Change, DrawRequest, Fill, Presence, Queueing, Step};
use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::sleep;

use super::pick;
use crate::rig::{Cluster, Process, START, ms, tag};

/// Two names for one shape.
pub const LAYOUTS: [&str; 2] = ["tiny", "tiny2"];
const TAGS: [&str; 6] = [
    "plain",
    "altered",
    "strict",
    "capped",
    "scrambled",
    "formatted",
];

#[derive(Debug)]
enum Request {
    Draw(&'static str, DrawRequest, Queueing),
    Snow(&'static str, u64),
    Change(&'static str, Change),
    ReadAddSet(&'static str),
    Script(Vec<(&'static str, u64)>),
    CheckAndSet(Vec<&'static str>, Duration),
}

/// Never returns. Errors are no violation while faults go on, so they are dropped.
pub async fn run(cluster: &Cluster, rng: &mut SmallRng) {
    // Few tags in one run, so that requests meet.
    let tags = [(); 3].map(|()| pick(rng, &TAGS));
    // Transactions make tags strict, so most runs have none.
    let transactions_in_12 = pick(rng, &[0, 0, 0, 0, 1, 5]);
    loop {
        sleep(ms(rng.random_range(1..900))).await;
        let mut serving = cluster.processes();
        serving.retain(|process| process.is_serving());
        for _ in 0..rng.random_range(0..=2 * serving.len()) {
            let (process, name) = (pick(rng, &serving), pick(rng, &tags));
            let request = if rng.random_ratio(transactions_in_12, 12) {
                transaction(&tags, rng)
            } else {
                request(cluster, name, rng)
            };
            cluster.spawn(send(process, request));
        }
    }
}

async fn send(process: Arc<Process>, request: Request) {
    tracing::info!(process = process.id, "{request:?}");
    let _ = match request {
        Request::Draw(name, want, turn) => process.draw(name, want, turn).await.map(drop),
        Request::Snow(layout, count) => process.snow(layout, count).await.map(drop),
        Request::ReadAddSet(name) => process.read_add_set(name).await.map(drop),
        Request::Script(takes) => process.script(&takes).await.map(drop),
        Request::CheckAndSet(names, pause) => process.check_and_set(&names, pause).await.map(drop),
        Request::Change(name, change) => process.change(name, change).await.map(drop),
    };
}

/// It moves one tag, and may read or move another. Only transactions create the tag `new`.
fn transaction(tags: &[&'static str], rng: &mut SmallRng) -> Request {
    let mut choices = vec!["new"];
    choices.extend(
        tags.iter()
            .filter(|tag| !matches!(**tag, "scrambled" | "formatted")),
    );
    let mut names = vec![pick(rng, &choices), pick(rng, &choices)];
    names.dedup();
    if rng.random_ratio(1, 3) {
        return Request::CheckAndSet(names, ms(pick(rng, &[0, 20, 700])));
    }
    let counts = [pick(rng, &[1, 1, 2, 7]), pick(rng, &[0, 0, 1, 2])];
    Request::Script(names.into_iter().zip(counts).collect())
}

fn request(cluster: &Cluster, name: &'static str, rng: &mut SmallRng) -> Request {
    let stored = cluster
        .store
        .lock()
        .data()
        .rows
        .get(&tag(name))
        .map(|row| row.max_id);
    // Near `max_id`, where buffers end.
    let near = (stored.unwrap_or(0) + 15).saturating_sub(rng.random_range(0..40));
    match (rng.random_range(0..20), name) {
        (0..6, _) => Request::Snow(pick(rng, &LAYOUTS), pick(rng, &[1, 1, 2, 5, 12])),
        (_, "scrambled" | "formatted") if stored.is_none() => {
            Request::Change(name, create(name, rng))
        }
        (6, _) => {
            let only_if = pick(
                rng,
                &[None, None, Some(Presence::Absent), Some(Presence::Present)],
            );
            let creates_plain = matches!(name, "scrambled" | "formatted");
            let only_if = if creates_plain {
                Some(Presence::Present)
            } else {
                only_if
            };
            Request::Change(
                name,
                Change::Set {
                    floor: near,
                    only_if,
                },
            )
        }
        (8 | 9, "plain" | "altered" | "strict" | "capped") => Request::ReadAddSet(name),
        (10, "plain" | "altered" | "strict") => Request::Change(
            name,
            Change::Raise {
                floor: near,
                at: None,
            },
        ),
        (10, "formatted") => {
            let (floor, at) = (rng.random_range(0..150), Some(document_time(rng)));
            Request::Change(name, Change::Raise { floor, at })
        }
        (7, "altered" | "formatted") => {
            let max = pick(
                rng,
                &[
                    None,
                    Some(near + 20),
                    Some(near + 200),
                    Some(Options::MAX_ID),
                ],
            );
            let (step, strict) = (
                pick(rng, &[None, Some(2), Some(40)]),
                pick(rng, &[None, Some(true), Some(false)]),
            );
            Request::Change(name, Change::Alter { step, max, strict })
        }
        _ => {
            let fill = pick(rng, &[Fill::Partial, Fill::All, Fill::Consecutive]);
            // The other tags must refuse a time.
            let times_in_30 = if name == "formatted" { 15 } else { 1 };
            let at = rng
                .random_ratio(times_in_30, 30)
                .then(|| document_time(rng));
            let want = DrawRequest {
                count: pick(rng, &[1, 1, 2, 7, 30]),
                fill,
                takes_text: rng.random_ratio(9, 10),
                at,
                creates: true,
            };
            Request::Draw(
                name,
                want,
                pick(rng, &[Queueing::Any, Queueing::Any, Queueing::AfterWaiters]),
            )
        }
    }
}

/// In an earlier or a later period, or in one of the two that the nodes' clocks pass through.
fn document_time(rng: &mut SmallRng) -> DocumentTime {
    let hours = pick(rng, &[-24, -3, 0, 1, 5]);
    DocumentTime::Instant(UnixMs(START.0 + hours * 3_600_000))
}

/// The options of a scrambled tag have a new key each time, as from the command.
fn create(name: &str, rng: &mut SmallRng) -> Change {
    let form = match name {
        "scrambled" => TagKind::Scrambled(Scramble::new(6, rng.random()).unwrap().into()),
        _ => TagKind::Formatted(Format::new("F-{HH}-{n:4}", "UTC").unwrap().into()),
    };
    Change::Create(
        Options {
            step: 10,
            form,
            ..Options::default()
        },
        Step::Given,
    )
}
