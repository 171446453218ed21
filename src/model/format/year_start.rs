//! Fiscal years and their quarters.

use std::fmt;

use jiff::civil::Date;

use crate::model::Invalid;

/// The day of the year on which a fiscal year begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct YearStart {
    month: i8,
    day: i8,
}

impl YearStart {
    pub const JANUARY_FIRST: Self = Self { month: 1, day: 1 };

    /// Reads a month and a day, such as `04-01`.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        // This is no leap year, so a day that it has is in every year.
        match format!("2001-{text}").parse::<Date>() {
            Ok(date) if text.len() == "MM-dd".len() => Ok(Self {
                month: date.month(),
                day: date.day(),
            }),
            _ => Err(Invalid(format!(
                "YEARSTART is a month and a day that every year has, such as 04-01 for the first \
                 of April, not '{text:.64}'"
            ))),
        }
    }

    pub(super) fn is_first_of_month(self) -> bool {
        self.day == 1
    }

    /// The calendar year in which this date's fiscal year begins.
    pub(super) fn year_of(self, date: Date) -> i16 {
        if (date.month(), date.day()) < (self.month, self.day) {
            date.year() - 1
        } else {
            date.year()
        }
    }

    /// The date's quarter of its fiscal year, from 1 to 4.
    pub(super) fn quarter_of(self, date: Date) -> i8 {
        let whole_months = date.month() - self.month - i8::from(date.day() < self.day);
        whole_months.rem_euclid(12) / 3 + 1
    }
}

impl fmt::Display for YearStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}-{:02}", self.month, self.day)
    }
}
