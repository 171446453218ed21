//! The fields of a pattern that show a part of the date. Each has a fixed width.

use std::fmt::Write;

use jiff::civil::DateTime;

use super::YearStart;

/// One part of a date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateField {
    Year(YearKind, Digits),
    Quarter,
    Month,
    Week,
    Day,
    Hour,
}

/// Which year a date belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum YearKind {
    Calendar,
    /// The year of the date's ISO week.
    Week,
    /// The calendar year in which the date's fiscal year begins.
    Fiscal,
    /// One more than that.
    AfterFiscal,
}

/// How much of a year is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Digits {
    Two,
    Four,
}

impl DateField {
    /// Every field, by its name in a pattern.
    pub const ALL: [(&str, Self); 12] = [
        ("yyyy", Self::Year(YearKind::Calendar, Digits::Four)),
        ("yy", Self::Year(YearKind::Calendar, Digits::Two)),
        ("MM", Self::Month),
        ("dd", Self::Day),
        ("HH", Self::Hour),
        ("ww", Self::Week),
        ("gggg", Self::Year(YearKind::Week, Digits::Four)),
        ("Q", Self::Quarter),
        ("fyyyy", Self::Year(YearKind::Fiscal, Digits::Four)),
        ("fyy", Self::Year(YearKind::Fiscal, Digits::Two)),
        ("fyyyy+1", Self::Year(YearKind::AfterFiscal, Digits::Four)),
        ("fyy+1", Self::Year(YearKind::AfterFiscal, Digits::Two)),
    ];

    /// Whether idgen 0.1.0 knows the field.
    pub fn is_in_format_1(self) -> bool {
        matches!(
            self,
            Self::Year(YearKind::Calendar, _) | Self::Month | Self::Day | Self::Hour
        )
    }

    pub fn is_fiscal_year(self) -> bool {
        matches!(
            self,
            Self::Year(YearKind::Fiscal | YearKind::AfterFiscal, _)
        )
    }

    pub fn write(self, time: DateTime, year_start: YearStart, text: &mut String) {
        let date = time.date();
        let (value, width) = match self {
            Self::Year(kind, digits) => {
                let year = match kind {
                    YearKind::Calendar => date.year(),
                    YearKind::Week => date.iso_week_date().year(),
                    YearKind::Fiscal => year_start.year_of(date),
                    YearKind::AfterFiscal => year_start.year_of(date) + 1,
                };
                match digits {
                    Digits::Two => (year.rem_euclid(100), 2),
                    Digits::Four => (year.rem_euclid(10_000), 4),
                }
            }
            Self::Quarter => (year_start.quarter_of(date).into(), 1),
            Self::Month => (date.month().into(), 2),
            Self::Week => (date.iso_week_date().week().into(), 2),
            Self::Day => (date.day().into(), 2),
            Self::Hour => (time.hour().into(), 2),
        };
        write!(text, "{value:0width$}").expect("a string takes any text");
    }
}
