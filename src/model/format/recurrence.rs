//! Whether a pattern can have shown a date before, which decides if an ended margin holds.

use std::time::Duration;

use super::date_field::{DateField, Digits, YearKind};
use super::{Format, YearStart};
use crate::clock::UnixMs;

/// Two digits that are further ahead than this stand for a year in the past too.
const HALF_A_CENTURY: Duration = Duration::from_secs(50 * 365 * 24 * 3600);

impl Format {
    /// Whether the period that `time` is in may have begun by `moment`. In doubt, it has.
    pub fn may_have_begun(&self, time: UnixMs, moment: UnixMs) -> bool {
        let shows_century = self
            .date_fields()
            .any(|field| matches!(field, DateField::Year(_, Digits::Four)));
        time <= moment
            || self.period(time) == self.period(moment)
            || self.recurs()
            || (!shows_century && time.since(moment) > HALF_A_CENTURY)
    }

    /// Whether a period may come round again within a century, as the 5th does under `{dd}` alone.
    fn recurs(&self) -> bool {
        !self.date_fields().all(|field| self.is_placed(field))
    }

    /// Whether the other fields say which one of its kind this field shows.
    fn is_placed(&self, field: DateField) -> bool {
        let has_calendar_year = self.has_year(YearKind::Calendar);
        let has_fiscal_year = self.date_fields().any(DateField::is_fiscal_year);
        match field {
            DateField::Year(..) => true,
            DateField::Quarter => {
                has_fiscal_year
                    || self.has(DateField::Month)
                    || (has_calendar_year && self.year_start.is_none())
            }
            // A fiscal year that begins within a month has that month at both of its ends.
            DateField::Month => {
                let has_whole_months = self.year_start.is_some_and(YearStart::is_first_of_month);
                has_calendar_year
                    || (has_fiscal_year && (has_whole_months || self.has(DateField::Day)))
            }
            DateField::Week => self.has_year(YearKind::Week) || self.has(DateField::Month),
            DateField::Day => self.has(DateField::Month),
            DateField::Hour => self.has(DateField::Day),
        }
    }

    fn has_year(&self, kind: YearKind) -> bool {
        self.has(DateField::Year(kind, Digits::Two))
            || self.has(DateField::Year(kind, Digits::Four))
    }
}
