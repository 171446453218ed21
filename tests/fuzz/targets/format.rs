//! Whatever pattern is accepted, two IDs are equal only if their periods and counters are.

#![no_main]

use idgen::clock::UnixMs;
use idgen::model::{Format, Tag};

const ZONES: [&str; 4] = [
    "UTC",
    "Europe/Berlin",
    "Australia/Lord_Howe",
    "Pacific/Apia",
];

libfuzzer_sys::fuzz_target!(|input: (u8, i64, i32, [u64; 2], &str)| {
    let (zone, time, later, counters, text) = input;
    let (pattern, zone) = text
        .split_once('\n')
        .unwrap_or((text, ZONES[usize::from(zone) % ZONES.len()]));
    let Ok(format) = Format::new(pattern, zone) else {
        return;
    };
    assert_eq!(
        serde_json::from_str::<Format>(&serde_json::to_string(&format).unwrap()).unwrap(),
        format
    );

    let periods = [time, time.saturating_add(i64::from(later) * 1000)]
        .map(|time| format.period(UnixMs(time)));
    let names = periods
        .each_ref()
        .map(|period| Tag::stored("tag").period(period));
    assert!(
        names[0].as_bytes().len() <= Tag::MAX_BYTES && Tag::parse(names[0].as_bytes()).is_err()
    );
    for other in counters {
        let same = names[0] == names[1] && counters[0] == other;
        assert_eq!(periods[0].id(counters[0]) == periods[1].id(other), same);
    }
});
