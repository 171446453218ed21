//! Whatever layout is accepted, its IDs are positive, in order, and decode to what made them.

#![no_main]

use idgen::clock::UnixMs;
use idgen::model::{Catalog, Tick, WorkerId};

const NAMES: [&str; 6] = ["time", "sequence", "worker", "zone", "Host", ""];

type Input<'a> = (Vec<(u8, u8)>, u16, i16, [u64; 3], [i64; 2], &'a str);

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let (fields, tick_ms, year, [tick, worker, sequence], [from, to], text) = input;
    let field = |&(name, bits): &(u8, u8)| {
        format!("{}:{}", NAMES[usize::from(name) % NAMES.len()], bits % 66)
    };
    let fields: Vec<_> = fields.iter().map(field).collect();
    let shaped =
        format!("fields = {fields:?}\ntick = '{tick_ms}ms'\nepoch = '{year:04}-01-01T00:00:00Z'\n");
    let Ok(specs) = toml::from_str(&format!(
        "[a]\n{}{text}",
        if fields.is_empty() { "" } else { &shaped }
    )) else {
        return;
    };
    let Ok(catalog) = Catalog::new(&specs, "standard") else {
        return;
    };
    let layout = catalog.find(b"a").unwrap();
    let _ = (
        catalog.decode(tick.to_string().as_bytes(), Some(b"a"), UnixMs(from)),
        layout.runs_out().to_string(),
    );
    if let Ok([lowest, highest]) = layout.range(UnixMs(from), UnixMs(to)) {
        assert!(lowest <= highest && highest <= i64::MAX as u64);
    }

    let Some(workers) = layout.workers() else {
        return;
    };
    let tick = Tick((tick % (layout.last_tick().0 as u64 + 1)) as i64);
    let (worker, sequence) = (
        worker.clamp(*workers.start(), *workers.end()),
        sequence % layout.ids_per_tick(),
    );
    let id = layout.compose(tick, WorkerId(worker), sequence);
    assert!(id <= i64::MAX as u64);
    assert_eq!(
        id,
        layout.compose(tick, WorkerId(worker), 0) + sequence * layout.stride()
    );
    let (of_sequence, of_worker): (Vec<_>, _) = layout.fields()[1..]
        .iter()
        .partition(|field| field.name == "sequence");
    let read_worker = of_worker
        .iter()
        .fold(0, |high, field| high << field.bits | field.read(id));
    assert_eq!(
        (
            layout.fields()[0].read(id),
            read_worker,
            of_sequence[0].read(id)
        ),
        (tick.0 as u64, worker, sequence)
    );
    if let Ok(time) = layout.time_of(id) {
        let [lowest, highest] = layout.range(time, time).unwrap();
        assert!((lowest..=highest).contains(&id));
    }
});
