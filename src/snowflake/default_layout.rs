//! Keeps a request that names no layout from repeating an ID when `default_layout` changes.
//!
//! The coordinator lists every shape that has been the default, each with a lane: the IDs from its
//! `lowest_id` up to the next shape's.
//!
//! 1. A node writes ceilings for its default layout only within that shape's lane.
//! 2. A new lane begins above every ID of the others, or ends below them all.
//!
//! So nodes with the old default and the new one can serve side by side.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::{LONGEST_LEAD, UNRECORDED, WORKER_PREFIX, WorkerRecord};
use crate::clock::UnixMs;
use crate::model::{Layout, Shape};
use crate::store::{Snapshot, StoreError};

const KEY: &str = "default/layouts";

/// No idgen issued an ID before this time, the start of 2026.
const EARLIEST_USE: UnixMs = UnixMs(1_767_225_600_000);

/// A new default must be at least this far ahead of the old one. The room between them is split:
/// half lets old nodes go on until they are restarted, and half lets new nodes' clocks be behind.
const LEAST_ROOM: Duration = Duration::from_secs(3600);

/// The shapes that have been the default, from the lowest IDs to the highest.
#[derive(Serialize, Deserialize)]
pub struct Lanes(Vec<Lane>);

#[derive(Serialize, Deserialize)]
struct Lane {
    shape: Shape,
    lowest_id: u64,
}

impl Lanes {
    /// The lanes to store so that `layout` has one, or `None` if it has one already.
    pub fn admit(
        snapshot: &Snapshot,
        layout: &Layout,
        now: UnixMs,
    ) -> Result<Option<Self>, StoreError> {
        let shape = layout.shape();
        let stored = snapshot.get::<Self>(KEY)?;
        if stored
            .as_ref()
            .is_some_and(|lanes| lanes.position(shape).is_some())
        {
            return Ok(None);
        }
        let ceilings = highest_ceilings(snapshot)?;
        let mut lanes = match stored {
            Some(Self(lanes)) => lanes,
            // Nodes have always claimed a worker ID for their default at start. So if the store has
            // no list yet, either this shape was the default, or one of the others was.
            None if ceilings.contains_key(&shape) => Vec::new(),
            None => ceilings.keys().copied().map(Lane::first).collect(),
        };
        lanes.sort_by_key(|lane| lane.lowest_id);

        // After a restore, any shape may have been used up to this ceiling.
        let unrecorded = snapshot
            .get::<WorkerRecord>(UNRECORDED)?
            .map(|record| record.ceiling);
        let used_until = |lane: &Lane| {
            let ceiling = ceilings.get(&lane.shape).copied().max(unrecorded)?;
            (lane.shape.first_id_after(ceiling) > lane.lowest_id).then_some(ceiling.max(now))
        };
        // A default that never issued an ID leaves nothing to repeat.
        lanes.retain(|lane| used_until(lane).is_some());

        let end = shape.first_id_at(layout.runs_out());
        if lanes.first().is_none_or(|lowest| end <= lowest.lowest_id) {
            lanes.insert(0, Lane::first(shape));
            return Ok(Some(Self(lanes)));
        }
        let (next_id, mut highest_old_id) = (shape.first_id_at(now), 0);
        for lane in &lanes {
            let (old, until) = (lane.shape, used_until(lane).unwrap_or(now));
            highest_old_id = highest_old_id.max(old.first_id_after(until));
            if next_id <= old.first_id_after(until.plus(LEAST_ROOM)) {
                return Err(could_repeat(layout, old));
            }
        }
        lanes.push(Lane {
            shape,
            lowest_id: highest_old_id.midpoint(next_id),
        });
        Ok(Some(Self(lanes)))
    }

    /// Returns whether they were stored, which they are unless another node wrote first.
    pub async fn store(&self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        snapshot.swap(KEY, self).await
    }

    fn position(&self, shape: Shape) -> Option<usize> {
        self.0.iter().position(|lane| lane.shape == shape)
    }
}

impl Lane {
    /// A lane with room for whatever the shape can have issued.
    fn first(shape: Shape) -> Self {
        Self {
            shape,
            lowest_id: shape.first_id_at(EARLIEST_USE),
        }
    }
}

/// Gives the target of an import the source's earlier defaults, unless it has its own.
pub async fn copy_defaults(source: &Snapshot, target: &mut Snapshot) -> Result<(), StoreError> {
    if let (Some(lanes), None) = (source.get::<Lanes>(KEY)?, target.get::<Lanes>(KEY)?) {
        lanes.store(target).await?;
    }
    Ok(())
}

/// The times at which the default layout may claim or extend a worker ID and stay in its lane.
pub fn allowed_times(snapshot: &Snapshot, layout: &Layout) -> Result<Range<UnixMs>, StoreError> {
    let shape = layout.shape();
    let lanes = snapshot.get::<Lanes>(KEY)?.unwrap_or(Lanes(Vec::new()));
    let Some(index) = lanes.position(shape) else {
        return Ok(UnixMs(0)..UnixMs(0));
    };
    let start = match index {
        0 => UnixMs(i64::MIN),
        _ => shape.time_of(lanes.0[index].lowest_id).plus(layout.tick()),
    };
    let end = match lanes.0.get(index + 1) {
        Some(above) => shape.time_of(above.lowest_id).minus(LONGEST_LEAD),
        None => UnixMs(i64::MAX),
    };
    Ok(start..end)
}

/// What a request is told when the default layout is outside its [`allowed_times`].
pub fn out_of_lane(layout: &Layout) -> StoreError {
    StoreError::Rejected(format!(
        "the IDs of layout '{}', this node's default, would meet those of another default; check \
         the clock, and give every node the latest default_layout",
        layout.name()
    ))
}

fn could_repeat(layout: &Layout, old: Shape) -> StoreError {
    let name = layout.name();
    StoreError::Rejected(format!(
        "layout '{name}' cannot become the default: IDGEN.SNOW could repeat IDs of the earlier \
         default ({old}); keep the earlier default_layout and ask for '{name}' by name, or \
         choose an epoch that puts its IDs more than an hour above the old ones"
    ))
}

/// The highest ceiling of every shape that has a worker record.
fn highest_ceilings(snapshot: &Snapshot) -> Result<BTreeMap<Shape, UnixMs>, StoreError> {
    let mut ceilings = BTreeMap::new();
    for entry in snapshot.under::<WorkerRecord>(WORKER_PREFIX) {
        let (name, record) = entry?;
        if let Some((shape, _worker)) = name.split_once('/')
            && let Ok(shape) = shape.parse()
        {
            let highest = ceilings.entry(shape).or_insert(record.ceiling);
            *highest = record.ceiling.max(*highest);
        }
    }
    Ok(ceilings)
}
