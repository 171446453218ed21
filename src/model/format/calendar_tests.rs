//! Weeks, quarters and fiscal years, and what must hold for every pattern.

use std::collections::HashMap;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::Tag;

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY + 6 * HOUR;

/// Berlin's clocks go back an hour, Lord Howe's half an hour, and Havana's at midnight.
const ZONES: [&str; 5] = [
    "UTC",
    "Europe/Berlin",
    "Australia/Lord_Howe",
    "America/Havana",
    "Pacific/Apia",
];

fn instant(format: &Format, time: &str) -> Result<UnixMs, Invalid> {
    format.instant_of(DocumentTime::parse(time.as_bytes())?)
}

#[track_caller]
fn expect(format: &Format, cases: &[(&str, &str)]) {
    for (time, id) in cases {
        let period = format.period(instant(format, time).unwrap());
        assert_eq!(period.id(1), *id, "at {time}");
    }
}

fn fiscal(pattern: &str, zone: &str, year_start: &str) -> Format {
    Format::with_year_start(pattern, zone, Some(year_start)).unwrap()
}

#[test]
fn a_week_belongs_to_the_year_of_its_thursday() {
    let cases = [
        ("2024-12-29", "2024-W52-1"),
        ("2024-12-30", "2025-W01-1"),
        ("2026-12-28", "2026-W53-1"),
        ("2027-01-03", "2026-W53-1"),
        ("2027-01-04", "2027-W01-1"),
        ("2028-01-02", "2027-W52-1"),
    ];
    for zone in ZONES {
        expect(&Format::new("{gggg}-W{ww}-{n}", zone).unwrap(), &cases);
    }
}

#[test]
fn a_fiscal_year_and_its_quarters_count_from_its_first_day() {
    let pattern = "{fyyyy}/{fyy+1} {fyy}/{fyyyy+1} Q{Q} {n}";
    let britain = [
        ("2027-04-05", "2026/27 26/2027 Q4 1"),
        ("2027-04-06", "2027/28 27/2028 Q1 1"),
        ("2027-07-05", "2027/28 27/2028 Q1 1"),
        ("2027-07-06", "2027/28 27/2028 Q2 1"),
        ("2028-01-05", "2027/28 27/2028 Q3 1"),
        ("2028-01-06", "2027/28 27/2028 Q4 1"),
        ("2100-02-28", "2099/00 99/2100 Q4 1"),
    ];
    expect(&fiscal(pattern, "Europe/London", "04-06"), &britain);
    let leap = [
        ("2028-02-29", "2027/28 27/2028 Q4 1"),
        ("2028-03-01", "2028/29 28/2029 Q1 1"),
    ];
    expect(&fiscal(pattern, "UTC", "03-01"), &leap);
    let calendar = [
        ("2027-03-31", "2027Q1-1"),
        ("2027-04-01", "2027Q2-1"),
        ("2027-12-31", "2027Q4-1"),
    ];
    expect(&Format::new("{yyyy}Q{Q}-{n}", "UTC").unwrap(), &calendar);
}

#[test]
fn a_day_without_a_midnight_exists_but_a_skipped_day_does_not() {
    let daily = |zone| Format::new("{MM}{dd}-{n}", zone).unwrap();
    expect(&daily("America/Havana"), &[("2027-03-14", "0314-1")]);
    let refusal = instant(&daily("Pacific/Apia"), "2011-12-30").unwrap_err();
    assert!(refusal.0.contains("does not exist in Pacific/Apia"));
}

/// Up to four fields, with digits or nothing between them and the counter.
fn random_format(rng: &mut SmallRng) -> Format {
    let field = |rng: &mut SmallRng| format!("{{{}}}", DateField::ALL.choose(rng).unwrap().0);
    let mut parts: Vec<_> = (0..rng.random_range(0..5)).map(|_| field(rng)).collect();
    let counter = *["{n}", "{n:2}", "{n:3}"].choose(rng).unwrap();
    parts.insert(rng.random_range(0..=parts.len()), counter.into());
    let pattern = parts.join(["", "", "0", "1"].choose(rng).unwrap());
    let zone = ZONES.choose(rng).unwrap();
    let year_start = ["01-01", "04-01", "04-06", "12-31"].choose(rng).copied();
    let mut year_starts = [None, year_start];
    year_starts.rotate_left(rng.random_range(0..2));
    let mut formats = year_starts.map(|day| Format::with_year_start(&pattern, zone, day).ok());
    formats.iter_mut().find_map(Option::take).unwrap()
}

/// Times around the ends of years and of summer time, some of them a century apart.
fn random_time(format: &Format, rng: &mut SmallRng) -> UnixMs {
    let year = [1927, 2026, 2027, 2028, 2126, 2127].choose(rng).unwrap();
    let days = ["01-01", "04-04", "04-06", "10-31", "11-07", "12-31"];
    let start = instant(
        format,
        &format!("{year}-{}T00:00Z", days.choose(rng).unwrap()),
    );
    let reach = [3, 48, 24 * 200].choose(rng).unwrap() * HOUR;
    UnixMs(start.unwrap().0 + rng.random_range(-reach..reach))
}

/// A row gives each of its counters once. So no text repeats if one row and counter lie behind it.
#[test]
fn no_pattern_renders_two_counters_as_one_text() {
    let tag = Tag::stored("invoice");
    for seed in 0..200 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let (format, mut sources) = (random_format(&mut rng), HashMap::new());
        for _ in 0..60 {
            let period = format.period(random_time(&format, &mut rng));
            let row = tag.period(&period);
            for counter in [1, 2, 10, 11, 12, 27, 100, 101, 111, 127, 1001, 1101, 2027] {
                let (text, source) = (period.id(counter), (row.clone(), counter));
                let first = sources.entry(text).or_insert(source.clone());
                assert_eq!(*first, source, "seed {seed}: {}", format.pattern());
            }
        }
    }
}

#[test]
fn a_period_that_was_shown_before_a_moment_counts_as_begun() {
    for seed in 0..300 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let format = random_format(&mut rng);
        let mut times: Vec<_> = (0..100).map(|_| random_time(&format, &mut rng)).collect();
        times.sort();
        let mut last_shown = HashMap::new();
        for time in times {
            let digits = format.period(time).digits;
            if let Some(UnixMs(earlier)) = last_shown.insert(digits, time) {
                let moment = UnixMs(rng.random_range(earlier..=time.0.min(earlier + 40 * YEAR)));
                assert!(
                    format.may_have_begun(time, moment),
                    "seed {seed}: {} at {time}, by {moment}",
                    format.pattern()
                );
            }
        }
    }
}

#[test]
fn a_later_period_of_a_full_date_has_not_begun() {
    let calendar = [
        "{yy}{n}",
        "{yyyy}{Q}{n}",
        "{gggg}{ww}{n}",
        "{yy}{MM}{dd}{n}",
    ];
    let calendar = calendar.map(|pattern| Format::new(pattern, "UTC").unwrap());
    let fiscal = ["{fyy}{Q}{n}", "{fyy+1}{MM}{n}"].map(|pattern| fiscal(pattern, "UTC", "04-01"));
    let now = UnixMs(57 * YEAR);
    for format in calendar.iter().chain(&fiscal) {
        let later = UnixMs(now.0 + 400 * DAY);
        assert!(!format.may_have_begun(later, now), "{}", format.pattern());
    }
}
