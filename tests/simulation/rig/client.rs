//! Requests to one process, made through its issuer and entered in the history.

use std::sync::Arc;

use idgen::access::User;
use idgen::issue::{self, Applied, Change, DrawRequest, Fill, Id, Issuer, Queueing};
use idgen::model::{DocumentTime, Layout, Period, WorkerId};
use idgen::segment::Render;
use idgen::snowflake::{Generator, OnRollback};
use tokio::time::Instant;

use super::{Process, tag};
use crate::checker::{Moment, Order, Reply, Rule, Ruling};

/// IDs, or the error's text. A formatted ID is given as its number.
pub type Ids = Result<Vec<u64>, String>;

impl Process {
    /// A new caller's handle on the node.
    pub fn issuer(&self) -> Issuer {
        Issuer::new(
            self.node().clone(),
            issue::Settings {
                max_count: u64::MAX,
            },
        )
        .acting_as(User::unrestricted(), "simulation")
    }

    /// `IDGEN.SEG name count`.
    pub async fn take(&self, name: &str, count: u64) -> Ids {
        let request = DrawRequest {
            count,
            fill: Fill::All,
            takes_text: true,
            at: None,
            creates: true,
        };
        self.draw(name, request, Queueing::Any).await
    }

    /// `INCR name`.
    pub async fn incr(&self, name: &str) -> Result<u64, String> {
        let request = DrawRequest {
            count: 1,
            fill: Fill::Partial,
            takes_text: false,
            at: None,
            creates: true,
        };
        Ok(self.draw(name, request, Queueing::Any).await?[0])
    }

    /// `INCRBY name count`.
    pub async fn incrby(&self, name: &str, count: u64) -> Ids {
        let request = DrawRequest {
            count,
            fill: Fill::Consecutive,
            takes_text: false,
            at: None,
            creates: true,
        };
        self.draw(name, request, Queueing::Any).await
    }

    pub async fn draw(&self, name: &str, request: DrawRequest, queueing: Queueing) -> Ids {
        let (asked, mut issuer) = (self.moment(), self.issuer());
        let draw = async {
            if (request.fill, queueing) == (Fill::Partial, Queueing::Any)
                && request.at.is_none()
                && let Some(run) = issuer.try_draw(name.as_bytes(), request.count)
            {
                return Ok((Render::Plain, run.ids().map(Id::Integer).collect()));
            }
            let ids = issuer.draw(name.as_bytes(), request, queueing)?.await?;
            Ok::<_, issue::Error>((ids.render().clone(), ids.into_vec()))
        };
        let (render, issued) = self.request(draw).await?;
        let ids: Vec<_> = match &render {
            Render::Formatted(period) => issued.iter().map(|id| number_in(period, id)).collect(),
            Render::Plain | Render::Scrambled(_) => issued.iter().map(number).collect(),
        };
        let (series, order, counters) = match &render {
            Render::Plain => (name.into(), Order::Rising, ids.clone()),
            Render::Formatted(period) => (period.id(0), Order::Rising, ids.clone()),
            Render::Scrambled(scramble) => {
                let counters = ids.iter().map(|&id| scramble.counter(id).unwrap());
                (name.into(), Order::None, counters.collect())
            }
        };
        if let Some(time) = request.at {
            assert_eq!(series, hourly_series(time), "the period of {time:?}");
        }
        self.check_counters(&counters, request);
        self.enter(name, series, order, asked, &ids);
        Ok(ids)
    }

    fn check_counters(&self, counters: &[u64], request: DrawRequest) {
        let count = counters.len() as u64;
        match request.fill {
            Fill::Partial => assert!((1..=request.count).contains(&count)),
            Fill::All | Fill::Consecutive => assert_eq!(count, request.count),
        }
        if request.fill == Fill::Consecutive {
            assert!(
                counters.is_sorted_by(|a, b| a + 1 == *b),
                "a gap in {counters:?}"
            );
        }
        let site = self.cluster.setup.node.segments.site;
        let is_own = |counter: &u64| counter % site.stride() == self.cluster.site_index();
        assert!(counters.iter().all(is_own), "{counters:?} on {site}");
    }

    /// `IDGEN.SNOW layout count`.
    pub async fn snow(&self, layout: &str, count: u64) -> Ids {
        let (asked, generator) = (self.moment(), self.generator(layout));
        let take = async { self.issuer().snowflakes(generator, count)?.await };
        let ids: Vec<_> = self
            .request(take)
            .await?
            .into_vec()
            .iter()
            .map(number)
            .collect();
        assert_eq!(ids.len() as u64, count);

        let (setup, shape) = (&self.cluster.setup, generator.layout());
        for worker in ids.iter().map(|&id| field(shape, "worker", id)) {
            let owned = worker % setup.node.segments.site.stride() == self.cluster.site_index();
            assert!(
                owned && shape.workers().unwrap().contains(&worker),
                "worker {worker} is another's"
            );
        }
        let may_switch = setup.node.snowflakes.on_rollback == OnRollback::Switch
            && self.machine.has_stepped_back();
        for part in ids.chunk_by(|&a, &b| {
            !may_switch || field(shape, "worker", a) == field(shape, "worker", b)
        }) {
            let order = if may_switch {
                Order::RisingUnder(field(shape, "worker", part[0]))
            } else {
                Order::Rising
            };
            // Names that differ only in a number at the end are for one shape.
            self.enter(
                layout,
                layout.trim_end_matches(char::is_numeric).into(),
                order,
                asked,
                part,
            );
        }
        Ok(ids)
    }

    /// `SET name floor`.
    pub async fn set(&self, name: &str, floor: u64) -> Result<bool, String> {
        self.change(
            name,
            Change::Set {
                floor,
                only_if: None,
            },
        )
        .await
    }

    /// `IDGEN.RAISE name floor`.
    pub async fn raise(&self, name: &str, floor: u64) -> Result<bool, String> {
        self.change(name, Change::Raise { floor, at: None }).await
    }

    /// `GET name`, and then `SET` to one more, as some clients increment.
    pub async fn read_add_set(&self, name: &str) -> Result<bool, String> {
        let tags = [tag(name)];
        let values = self.request(self.node().segments.current(&tags)).await?;
        let value = values[0].as_ref().map_or(0, |text| text.parse().unwrap());
        self.set(name, value + 1).await
    }

    pub async fn change(&self, name: &str, change: Change) -> Result<bool, String> {
        let subject = match change {
            Change::Raise { at: Some(time), .. } => hourly_series(time),
            _ => name.into(),
        };
        let rules = match change {
            Change::Create(ref options, _) => vec![Rule::Floor(options.start - 1)],
            Change::Set { floor, .. } | Change::Raise { floor, .. } => vec![Rule::Floor(floor)],
            Change::Alter { max, strict, .. } => max
                .map(Rule::Max)
                .into_iter()
                .chain(strict.map(Rule::Strict))
                .collect(),
        };
        let (asked, began, cluster) = (self.moment(), Instant::now(), &self.cluster);
        let entered = cluster.history.lock().propose(
            rules
                .into_iter()
                .map(|rule| Ruling::new(&subject, rule, asked)),
        );
        let send = async { self.issuer().change(name.as_bytes(), change.clone())?.await };
        let applied = self
            .request(send)
            .await
            .map(|applied| applied == Applied::Yes);
        if let (Change::Set { floor, .. }, Ok(true)) = (change, &applied) {
            cluster
                .history
                .lock()
                .numbers_set
                .push((name.into(), floor));
        }
        // A `SET` that fails because its number may be taken has still raised the floor.
        let is_confirmed = match &applied {
            Ok(applied) => *applied,
            Err(error) => error.contains("may have reached") || error.contains("another site"),
        };
        if is_confirmed {
            let mut others = cluster.processes();
            others.retain(|other| other.id != self.id && other.is_serving());
            others.retain(|other| {
                !cluster
                    .coordinator
                    .lock()
                    .kept_up_since(&other.report_key(), began)
            });
            cluster
                .history
                .lock()
                .confirm(entered, others.iter().map(|silent| silent.id).collect());
        }
        applied
    }

    pub fn generator(&self, layout: &str) -> &Arc<Generator> {
        let snowflakes = &self.node().snowflakes;
        snowflakes
            .generator(snowflakes.catalog().find(layout.as_bytes()).unwrap())
            .unwrap()
    }

    pub fn worker(&self, layout: &str) -> Option<u64> {
        self.generator(layout)
            .worker()
            .map(|WorkerId(worker)| worker)
    }

    pub(super) async fn request<T, E: ToString>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, String> {
        self.host(work)
            .await
            .ok_or("the process ended")?
            .map_err(|error| error.to_string())
    }

    pub(super) fn moment(&self) -> Moment {
        self.cluster.history.lock().moment()
    }

    pub(super) fn enter(
        &self,
        name: &str,
        series: String,
        order: Order,
        asked: Moment,
        ids: &[u64],
    ) {
        let (name, process, answered) = (name.into(), self.id, self.moment());
        tracing::info!(
            process,
            "{name} gave {} IDs from {} at {asked:?}..{answered:?}",
            ids.len(),
            ids[0]
        );
        self.cluster.history.lock().replies.push(Reply {
            name,
            series,
            process,
            order,
            asked,
            answered,
            ids: ids.into(),
        });
    }
}

/// The series that a time picks under `F-{HH}-{n:4}`, the only pattern that is given times.
fn hourly_series(time: DocumentTime) -> String {
    let DocumentTime::Instant(time) = time else {
        panic!("a date has no hour")
    };
    format!("F-{:02}-0000", time.0 / 3_600_000 % 24)
}

/// A plain ID, which is text if JavaScript would round it.
fn number(id: &Id) -> u64 {
    match id {
        Id::Integer(number) => *number,
        Id::Text(digits) => digits.parse().unwrap(),
    }
}

/// The number in a formatted ID.
fn number_in(period: &Period, id: &Id) -> u64 {
    let Id::Text(text) = id else {
        panic!("{id:?} is not formatted")
    };
    let [before, _, _, after] = period.pieces("");
    text.strip_prefix(before)
        .unwrap()
        .strip_suffix(after)
        .unwrap()
        .parse()
        .unwrap()
}

pub fn field(layout: &Layout, name: &str, id: u64) -> u64 {
    let field = layout
        .fields()
        .iter()
        .find(|field| field.name == name)
        .unwrap();
    (id >> field.shift) % (1 << field.bits)
}
