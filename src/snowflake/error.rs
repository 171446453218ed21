//! Why a layout has no ID to give.

use std::time::Duration;

use crate::clock::{Disagreement, UnixMs};
use crate::store::StoreError;

/// Why a request for snowflakes failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SnowflakeError {
    #[error("layout '{layout}' ran out of time at {at}; configure a layout with a later epoch")]
    Expired { layout: String, at: UnixMs },
    #[error(
        "the clock is {:.1} s behind the last snowflake issued; correct the clock, wait, or \
         restart this node",
        .0.as_secs_f64()
    )]
    ClockBehind(Duration),
    #[error("the clock is before {0}, the layout's epoch; correct the clock")]
    BeforeEpoch(UnixMs),
    #[error(transparent)]
    ClockDisagrees(#[from] Disagreement),
    #[error(
        "no free worker ID: all {count} of layout '{layout}' are held, the first until {until}; \
         use fewer nodes, or a layout with more workers; after `idgen raise`, wait until then"
    )]
    NoFreeWorker {
        layout: String,
        count: u64,
        until: UnixMs,
    },
    #[error(
        "more IDs are wanted than layout '{0}' can supply in time; add nodes, or use a faster \
         layout"
    )]
    Overloaded(String),
    #[error("cannot record a ceiling in the coordinator: {0}")]
    Coordinator(#[from] StoreError),
}
