//! What a node is configured with, and the combinations that could repeat IDs.

use crate::failover::Replication;
use crate::model::{Invalid, Site, require};
use crate::store::Table;
use crate::{segment, snowflake};

/// The settings that decide which IDs a node issues.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub segments: segment::Settings,
    pub snowflakes: snowflake::Settings,
    pub replication: Replication,
}

impl Settings {
    /// Refuses what no store could make safe.
    pub fn validate(&self) -> Result<(), Invalid> {
        let segments = &self.segments;
        for (number, rule) in (1..).zip(&segments.rules) {
            let options = rule.options();
            if let Err(why) = options.validate().and(segments.permit(&options)) {
                return Err(Invalid(format!("[[tags]] rule {number}: {why}")));
            }
        }
        require!(
            segments.table != Table::Leaf || segments.site == Site::ONLY,
            "Leaf servers would ignore --site, and issue other sites' IDs; use one or the other"
        );
        Ok(())
    }
}
