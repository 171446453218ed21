//! A formatted tag issues nothing itself. Each of its periods is a counter with a row of its own,
//! which leases by the tag's options.

use std::sync::Arc;
use std::time::Duration;

use super::{SegmentError, step};
use crate::clock::{Clock, Disagreement, UnixMs};
use crate::model::{
    DocumentTime, Format, Invalid, Options, Period, Revision, Tag, TagKind, TagRow,
};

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

/// The counters that a draw on a formatted tag uses.
#[derive(Clone)]
pub struct CurrentPeriods {
    pub current: Arc<PeriodCounter>,
    /// The period that follows, once it is time to lease for it.
    pub next: Option<Arc<PeriodCounter>>,
}

/// A formatted tag in memory. It keeps its periods for a second, since they are slow to work out.
pub struct PeriodCache {
    tag: FormattedTag,
    /// The last second of the clock that was asked for, and its counters.
    latest: Option<(i64, CurrentPeriods)>,
    /// The last time that a request gave, and its counter.
    dated: Option<(DocumentTime, CurrentPeriods)>,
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
    fn present(&self, clock: &Clock) -> Result<UnixMs, Disagreement> {
        clock.wall_for(|time| self.format.period(time))
    }

    /// The counter for a document of this time, or else of the present.
    pub fn counter_for(
        &self,
        at: Option<DocumentTime>,
        clock: &Clock,
    ) -> Result<Arc<PeriodCounter>, SegmentError> {
        match at {
            Some(time) => Ok(self.counter_of(time)?),
            None => Ok(self.counter_at(self.present(clock)?)),
        }
    }

    pub fn counter_of(&self, time: DocumentTime) -> Result<Arc<PeriodCounter>, Invalid> {
        Ok(self.counter_at(self.format.instant_of(time)?))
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

    fn periods_at(&self, time: UnixMs) -> CurrentPeriods {
        let current = self.counter_at(time);
        let soon = time.plus(LEAD_TIME);
        let mut next = None;
        if !self.options.strict && self.format.period(soon) != *current.period {
            next = Some(self.counter_at(soon));
        }
        CurrentPeriods { current, next }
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
        self.tag.format.may_have_begun(self.time, time)
    }
}

impl PeriodCache {
    pub fn new(tag: FormattedTag) -> Self {
        Self {
            tag,
            latest: None,
            dated: None,
        }
    }

    pub fn tag(&self) -> &FormattedTag {
        &self.tag
    }

    /// The counters for a draw for a document of this time, or else of the present.
    pub fn periods_for(
        &mut self,
        at: Option<DocumentTime>,
        clock: &Clock,
    ) -> Result<CurrentPeriods, SegmentError> {
        match at {
            Some(time) => Ok(self.periods_of(time)?),
            None => Ok(self.periods_at(self.tag.present(clock)?)),
        }
    }

    /// Nothing says which time the next document will have, so no other period is leased for.
    fn periods_of(&mut self, time: DocumentTime) -> Result<CurrentPeriods, Invalid> {
        if let Some((dated, periods)) = &self.dated
            && *dated == time
        {
            return Ok(periods.clone());
        }
        let periods = CurrentPeriods {
            current: self.tag.counter_of(time)?,
            next: None,
        };
        self.dated = Some((time, periods.clone()));
        Ok(periods)
    }

    pub fn periods_at(&mut self, time: UnixMs) -> CurrentPeriods {
        let second = time.0.div_euclid(1000);
        if let Some((latest, periods)) = &self.latest
            && *latest == second
        {
            return periods.clone();
        }
        let periods = self.tag.periods_at(time);
        self.latest = Some((second, periods.clone()));
        periods
    }
}
