//! IDs made of a time, a worker ID and a sequence.
//!
//! [`Snowflakes`] serves requests from memory. The [`WorkerClaims`] holds their worker IDs in the
//! coordinator, whenever the node's heartbeat shows it one.

mod action;
mod claim;
mod claims;
mod clock_check;
mod error;
mod free_workers;
mod generator;
pub mod record;
mod sequencer;

use std::sync::Arc;

pub use action::ClaimPermit;
pub use claims::WorkerClaims;
pub use error::SnowflakeError;
pub use generator::Generator;
use tokio::sync::Notify;

use crate::clock::Clock;
use crate::model::{Catalog, Invalid, Layout};
use crate::store::Health;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub catalog: Catalog,
    pub on_rollback: OnRollback,
}

/// What to do when the clock falls more than 10 seconds behind the last snowflake issued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OnRollback {
    /// Answer an error until the clock recovers
    #[default]
    Refuse,
    /// Claim another worker ID and carry on; IDs stay unique, but go backwards once
    Switch,
}

pub struct Snowflakes {
    catalog: Catalog,
    generators: Vec<Arc<Generator>>,
    shared: Arc<Shared>,
}

struct Shared {
    clock: Clock,
    on_rollback: OnRollback,
    /// The coordinator's.
    health: Health,
    renewal_wanted: Notify,
}

impl Snowflakes {
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// One for each layout that can issue IDs.
    pub fn generators(&self) -> &[Arc<Generator>] {
        &self.generators
    }

    pub fn generator(&self, layout: &Layout) -> Result<&Arc<Generator>, Invalid> {
        self.generators.iter().find(|generator| std::ptr::eq(generator.layout(), layout)).ok_or_else(|| {
            Invalid(format!(
                "layout '{}' can only be decoded; to issue IDs, configure a layout that has workers",
                layout.name()
            ))
        })
    }

    /// Whether peers may take this node's clock as a reference.
    pub fn clock_ok(&self) -> bool {
        self.generators
            .iter()
            .all(|generator| generator.check_clock(self.shared.clock.now()).is_ok())
    }

    /// How many milliseconds this clock is ahead of the serving peers' median; 0 without any.
    pub fn clock_offset_ms(&self) -> i64 {
        self.generators[0].clock_offset_ms(self.shared.clock.now())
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
