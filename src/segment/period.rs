//! A formatted tag issues nothing itself. Each of its periods is a counter with a row of its own,
//! which leases by the tag's options.

use std::sync::Arc;
use std::time::Duration;

use super::step;
use crate::clock::{Clock, Disagreement, UnixMs};
use crate::model::{Format, Options, Period, Revision, Tag, TagKind, TagRow};

/// A node begins to lease for a period this long before it begins, which is as long as a buffer
/// must last with the store down.
const LEAD_TIME: Duration = Duration::from_secs(step::WINDOW_SECONDS as u64);

/// A formatted tag at one revision, which finds the counter for any time.
#[derive(Clone, Debug)]
pub struct FormattedTag {
    name: Tag,
    format: Arc<Format>,
    revision: Revision,
    options: Options,
}

/// The counter of one period of a formatted tag.
#[derive(Debug)]
pub struct PeriodCounter {
    name: Tag,
    tag: FormattedTag,
    period: Arc<Period>,
    /// A time within the period.
    time: UnixMs,
}

/// The counters that a formatted tag uses during one second.
#[derive(Clone)]
pub struct CurrentPeriods {
    second: i64,
    pub current: Arc<PeriodCounter>,
    /// The period that follows, once it is time to lease for it.
    pub next: Option<Arc<PeriodCounter>>,
}

/// A formatted tag in memory. It keeps its periods for a second, since they are slow to work out.
pub struct PeriodCache {
    tag: FormattedTag,
    latest: Option<CurrentPeriods>,
}

impl FormattedTag {
    /// `None` unless the row is a formatted tag's.
    pub fn of(name: &Tag, row: &TagRow) -> Option<Self> {
        let TagKind::Formatted(format) = &row.options.form else {
            return None;
        };
        Some(Self {
            name: name.clone(),
            format: format.clone(),
            revision: row.revision,
            options: row.options.clone(),
        })
    }

    /// The time now, unless the other clocks outvote this one and are in another period.
    pub fn present(&self, clock: &Clock) -> Result<UnixMs, Disagreement> {
        clock.wall_for(|time| self.format.period(time))
    }

    pub fn counter_at(&self, time: UnixMs) -> Arc<PeriodCounter> {
        let period = self.format.period(time);
        Arc::new(PeriodCounter {
            name: self.name.period(&period),
            tag: self.clone(),
            period: period.into(),
            time,
        })
    }

    pub fn periods_at(&self, time: UnixMs) -> CurrentPeriods {
        let current = self.counter_at(time);
        let soon = time.plus(LEAD_TIME);
        let mut next = None;
        if !self.options.strict && self.format.period(soon) != *current.period {
            next = Some(self.counter_at(soon));
        }
        CurrentPeriods {
            second: second_of(time),
            current,
            next,
        }
    }
}

impl PeriodCounter {
    /// The name of the period's row.
    pub fn name(&self) -> &Tag {
        &self.name
    }

    /// The name of the formatted tag.
    pub fn tag(&self) -> &Tag {
        &self.tag.name
    }

    pub fn period(&self) -> &Arc<Period> {
        &self.period
    }

    pub fn options(&self) -> &Options {
        &self.tag.options
    }

    /// The formatted tag's revision that the options are from.
    pub fn revision(&self) -> Revision {
        self.tag.revision
    }

    pub fn may_have_begun_by(&self, time: UnixMs) -> bool {
        let format = &self.tag.format;
        self.time <= time || format.recurs() || format.period(time) == *self.period
    }
}

impl PeriodCache {
    pub fn new(tag: FormattedTag) -> Self {
        Self { tag, latest: None }
    }

    pub fn tag(&self) -> &FormattedTag {
        &self.tag
    }

    pub fn periods_at(&mut self, time: UnixMs) -> CurrentPeriods {
        match &self.latest {
            Some(latest) if latest.second == second_of(time) => latest.clone(),
            _ => self.latest.insert(self.tag.periods_at(time)).clone(),
        }
    }
}

fn second_of(time: UnixMs) -> i64 {
    time.0.div_euclid(1000)
}
