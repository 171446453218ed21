//! IDs made of a time, a worker ID and a sequence.
//!
//! [`Snowflakes`] serves requests from memory. [`WorkerClaims`] holds their worker IDs in the
//! coordinator, and is driven by the node's heartbeat.

mod action;
mod claim;
mod claims;
mod default_layout;
mod error;
mod free_workers;
mod generator;
pub mod record;
mod sequencer;

use std::str::FromStr;
use std::sync::Arc;

pub use claims::WorkerClaims;
pub use default_layout::copy_defaults;
pub use error::SnowflakeError;
pub use generator::Generator;
pub use sequencer::RequestSize;
use tokio::sync::Notify;

use crate::clock::Clock;
use crate::model::{Catalog, Invalid, Layout, Site};
use crate::store::Health;

/// What the configuration says about snowflakes.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub catalog: Catalog,
    pub on_rollback: OnRollback,
}

/// What to do when the clock falls more than 10 seconds behind the last snowflake issued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnRollback {
    /// Answer an error until the clock recovers.
    #[default]
    Refuse,
    /// Claim another worker ID and carry on. IDs stay unique, but go backwards once.
    Switch,
}

impl FromStr for OnRollback {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.to_lowercase().as_str() {
            "refuse" => Ok(Self::Refuse),
            "switch" => Ok(Self::Switch),
            _ => Err(Invalid("the possible values are refuse and switch".into())),
        }
    }
}

/// A node's generators, one for each layout that it can issue.
pub struct Snowflakes {
    generators: Vec<Arc<Generator>>,
    shared: Arc<Shared>,
}

/// What the generators and the claims of one node have in common.
struct Shared {
    catalog: Catalog,
    site: Site,
    clock: Clock,
    on_rollback: OnRollback,
    /// The coordinator's health.
    health: Health,
    renewal_wanted: Notify,
}

impl Shared {
    /// Why a layout has no generator.
    fn cannot_issue(&self, layout: &Layout) -> Invalid {
        let name = layout.name();
        Invalid(match layout.workers() {
            None => format!(
                "layout '{name}' can only be decoded; to issue IDs, configure a layout that has \
                 workers"
            ),
            Some(workers) => format!(
                "site {} owns none of the worker IDs of layout '{name}', which are {} to {}; use \
                 a layout with more workers",
                self.site,
                workers.start(),
                workers.end()
            ),
        })
    }
}

impl Snowflakes {
    pub fn catalog(&self) -> &Catalog {
        &self.shared.catalog
    }

    pub fn generators(&self) -> &[Arc<Generator>] {
        &self.generators
    }

    /// The generator of the layout with this one's name, or why there is none.
    pub fn generator(&self, layout: &Layout) -> Result<&Arc<Generator>, Invalid> {
        self.generators
            .iter()
            .find(|generator| generator.layout().name() == layout.name())
            .ok_or_else(|| self.shared.cannot_issue(layout))
    }

    /// Whether the clock is fit to make snowflakes in every layout.
    pub fn clock_ok(&self) -> bool {
        let now = self.shared.clock.now();
        let is_fit = |generator: &Arc<Generator>| generator.check_clock(now).is_ok();
        self.shared.clock.check(now).is_ok() && self.generators.iter().all(is_fit)
    }

    /// How many milliseconds this clock is ahead of the others; 0 without any.
    pub fn clock_offset_ms(&self) -> i64 {
        self.shared.clock.offset_ms()
    }

    /// The coordinator's health.
    pub fn health(&self) -> &Health {
        &self.shared.health
    }

    /// Completes when a request is waiting for a worker ID or a ceiling. For one listener.
    pub async fn renewal_wanted(&self) {
        self.shared.renewal_wanted.notified().await;
    }
}
