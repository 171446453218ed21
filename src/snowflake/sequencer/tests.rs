use rand::SeedableRng;

use super::*;
use crate::model::Catalog;

const MS: Duration = Duration::from_millis(1);

struct Rig {
    sequencer: Sequencer,
    layout: Layout,
    now: Now,
}

impl Rig {
    /// At tick 100,000, under a range without end.
    fn new(spec: &str) -> Self {
        let catalog =
            Catalog::new(&toml::from_str(&format!("[test]\n{spec}")).unwrap(), "test").unwrap();
        let layout = Layout::clone(catalog.default_layout());
        let mut sequencer = Sequencer::new(layout.clone(), SmallRng::seed_from_u64(1));
        sequencer.accept(TickRange {
            worker: WorkerId(7),
            floor: Tick(-1),
            ceiling: Tick(i64::MAX),
        });
        let now = Now {
            wall: layout.start_of(Tick(100_000)),
            monotonic: Monotonic::now(),
        };
        Self {
            sequencer,
            layout,
            now,
        }
    }

    fn standard() -> Self {
        Self::new("preset = 'standard'")
    }

    fn pass(&mut self, time: Duration) {
        self.now = Now {
            wall: self.now.wall.plus(time),
            monotonic: self.now.monotonic + time,
        };
    }

    fn take(&mut self, wanted: u64) -> Result<Run, Blocked> {
        let size = RequestSize::of(wanted, &self.layout);
        self.sequencer.take(self.now, wanted, size)
    }

    fn tick(&mut self) -> Result<i64, Blocked> {
        self.take(1)
            .map(|run| self.layout.fields()[0].read(run.first) as i64)
    }

    /// Takes all that there is at this instant.
    fn drain(&mut self) -> u64 {
        std::iter::from_fn(|| self.take(u64::MAX).ok())
            .map(|run| run.count)
            .sum()
    }
}

#[test]
fn only_ticks_within_the_grant_are_used() {
    let mut rig = Rig::standard();
    rig.sequencer.accept(TickRange {
        worker: WorkerId(1),
        floor: Tick(100_000),
        ceiling: Tick(100_002),
    });
    assert_eq!(rig.tick(), Ok(100_001));
    rig.pass(2 * MS);
    assert_eq!(rig.tick(), Ok(100_002));
    rig.pass(MS);
    assert_eq!(rig.tick(), Err(Blocked::Ceiling));
    rig.sequencer.accept(TickRange {
        worker: WorkerId(1),
        floor: Tick(100_000),
        ceiling: Tick(100_003),
    });
    assert_eq!(rig.tick(), Ok(100_003));
    assert_eq!(rig.sequencer.revoke(), rig.now.wall);
    assert_eq!(rig.tick(), Err(Blocked::Ceiling));
}

#[test]
fn an_extension_keeps_the_tick_and_a_new_worker_id_starts_above_it() {
    let mut rig = Rig::standard();
    let before = rig.take(1).unwrap().first;
    rig.sequencer.accept(TickRange {
        worker: WorkerId(7),
        floor: Tick(-1),
        ceiling: Tick(200_000),
    });
    assert_eq!(rig.take(1).unwrap().first, before + 1);
    rig.sequencer.accept(TickRange {
        worker: WorkerId(0),
        floor: Tick(-1),
        ceiling: Tick(200_000),
    });
    assert!(matches!(rig.take(1), Err(Blocked::Until(_))));
    rig.pass(MS);
    assert!(rig.take(1).unwrap().first > before + 1);
}

#[test]
fn a_coarse_timer_still_reaches_the_layouts_limit() {
    let mut rig = Rig::standard();
    rig.drain();
    let issued: u64 = (0..250).map(|_| (rig.pass(4 * MS), rig.drain()).1).sum();
    assert_eq!(issued, 4_096_000);
}

#[test]
fn a_tick_that_is_being_caught_up_is_finished_unless_it_is_stale() {
    let mut rig = Rig::standard();
    rig.drain();
    rig.pass(3 * MS);
    assert_eq!([rig.tick(), rig.tick()], [Ok(100_001), Ok(100_001)]);
    rig.pass(7 * MS);
    assert_eq!(rig.tick(), Ok(100_010));
    rig.pass(MS);
    assert_eq!(rig.tick(), Ok(100_011));
    rig.drain();
    rig.pass(100 * MS);
    assert_eq!(rig.tick(), Ok(100_111));
}

#[test]
fn a_burst_loses_nothing_when_the_clock_moves_on_in_the_middle_of_a_tick() {
    let mut rig = Rig::standard();
    rig.drain();
    rig.pass(MS);
    rig.take(100).unwrap();
    rig.pass(MS);
    assert_eq!(rig.drain(), 2 * 4096 - 100);
}

#[test]
fn low_traffic_spreads_evenly_over_shards() {
    for shards in [2, 10, 64, 1024] {
        let (mut rig, mut counts) = (Rig::standard(), vec![0; shards]);
        for _ in 0..shards * 400 {
            rig.pass(20 * MS);
            counts[rig.take(1).unwrap().first as usize % shards] += 1;
        }
        assert!(
            counts.iter().all(|count| (300..500).contains(count)),
            "{shards}: {counts:?}"
        );
    }
}

#[test]
fn a_busy_tick_leaves_the_next_one_room_for_as_many() {
    let mut rig = Rig::standard();
    while rig.take(2000).unwrap().count < 2000 {
        rig.pass(20 * MS);
    }
    for _ in 0..1000 {
        rig.pass(20 * MS);
        assert_eq!(rig.take(2000).unwrap().count, 2000);
    }
}

#[test]
fn a_small_step_back_holds_the_tick_and_advances_no_faster_than_time() {
    let mut rig = Rig::standard();
    assert_eq!(rig.tick(), Ok(100_000));
    rig.now.wall.0 -= 9_000;
    rig.pass(50 * MS);
    assert_eq!(rig.tick(), Ok(100_000));
    rig.drain();
    let start = rig.sequencer.reached();
    let issued: u64 = (0..500).map(|_| (rig.pass(2 * MS), rig.drain()).1).sum();
    assert_eq!(
        (issued, rig.sequencer.reached().since(start)),
        (4_096_000, 1000 * MS)
    );
}

#[test]
fn a_large_step_back_is_refused_until_the_clock_recovers() {
    let mut rig = Rig::standard();
    rig.tick().unwrap();
    rig.now.wall.0 -= 10_001;
    assert_eq!(rig.tick(), Err(Blocked::ClockBehind(10_001 * MS)));
    rig.pass(MS);
    assert_eq!(rig.tick(), Ok(100_000));
}

#[test]
fn a_rewind_serves_the_past_only_under_a_new_grant() {
    let mut rig = Rig::standard();
    rig.tick().unwrap();
    rig.now.wall.0 -= 60_000;
    rig.sequencer.rewind();
    assert_eq!(rig.tick(), Err(Blocked::Ceiling));
    rig.sequencer.accept(TickRange {
        worker: WorkerId(8),
        floor: Tick(-1),
        ceiling: Tick(50_000),
    });
    assert_eq!(rig.tick(), Ok(40_000));
}

#[test]
fn a_burst_borrows_only_as_far_as_allowed() {
    for (borrow, lead) in [("0s", 0), ("15s", 15_000)] {
        let mut rig = Rig::new(&format!("preset = 'js'\nborrow = '{borrow}'"));
        rig.drain();
        assert_eq!(rig.sequencer.reached().since(rig.now.wall), lead * MS);
        assert_eq!(
            rig.tick(),
            Err(Blocked::Until(rig.now.monotonic + 1000 * MS))
        );
    }
}

#[test]
fn the_last_tick_works_and_the_next_is_an_error() {
    let mut rig = Rig::new("preset = 'js'");
    rig.now.wall = rig.layout.start_of(rig.layout.last_tick());
    assert!(rig.take(1).unwrap().first < 1 << 53);
    rig.pass(1000 * MS);
    assert_eq!(
        (rig.now.wall, rig.take(1)),
        (rig.layout.runs_out(), Err(Blocked::Expired))
    );
}

#[test]
fn ids_increase_whatever_the_clock_and_the_grants_do() {
    let sonyflake = "preset = 'sonyflake'\nworkers = '0-9'\nborrow = '30ms'";
    for (seed, spec) in (0..).zip(["preset = 'standard'", "preset = 'js'", sonyflake]) {
        let (mut rig, mut rng, mut last) = (Rig::new(spec), SmallRng::seed_from_u64(seed), 0);
        for _ in 0..50_000 {
            match rng.random_range(0..1000) {
                0 => rig.now.wall.0 += rng.random_range(-12_000..20_000),
                1 => {
                    let (worker, floor) = (
                        WorkerId(rng.random_range(0..10)),
                        rig.layout.tick_at(rig.now.wall),
                    );
                    rig.sequencer.accept(TickRange {
                        worker,
                        floor,
                        ceiling: Tick(i64::MAX),
                    });
                }
                _ => rig.pass(Duration::from_micros(rng.random_range(0..3000))),
            }
            if let Ok(run) = rig.take(rng.random_range(1..3000)) {
                assert!(run.first > last, "{spec}");
                last = run.last();
            }
        }
        assert!(last > 0);
    }
}

#[test]
fn large_requests_leave_room_for_small_ones_only_while_those_need_it() {
    let mut rig = Rig::new("preset = 'js'");
    let second = Duration::from_secs(1);
    let whole_tick = |rig: &mut Rig| {
        rig.pass(second);
        rig.drain()
    };
    rig.drain();
    assert_eq!(whole_tick(&mut rig), 65_536);
    assert!(matches!(rig.take(1), Err(Blocked::Until(_))));

    for _ in 0..20 {
        assert_eq!(whole_tick(&mut rig), 65_536 - 4096);
        let (one, rest) = (rig.take(1).unwrap(), rig.take(4096).unwrap());
        assert_eq!((rest.first, rest.count), (one.first + 1, 4095));
    }
    for _ in 0..RESERVE_LASTS.as_secs() {
        whole_tick(&mut rig);
    }
    assert_eq!(whole_tick(&mut rig), 65_536);
}
