//! Requests to one process, made as the commands make them and entered in the history.

use std::sync::Arc;

use idgen::model::{Layout, Run, WorkerId};
use idgen::segment::{Change, Counters, DrawRequest, Drawn, Fill, Queueing, Render};
use idgen::snowflake::{Generator, OnRollback};
use tokio::time::Instant;

use super::{Process, tag};
use crate::checker::{Moment, Order, Reply, Rule, Ruling};

/// IDs, or the error's text. A formatted ID is given as its number.
pub type Ids = Result<Vec<u64>, String>;

impl Process {
    /// `IDGEN.SEG name count`.
    pub async fn take(&self, name: &str, count: u64) -> Ids {
        self.draw(
            name,
            DrawRequest {
                count,
                fill: Fill::All,
                takes_text: true,
            },
            Queueing::Any,
        )
        .await
    }

    /// `INCR name`.
    pub async fn incr(&self, name: &str) -> Result<u64, String> {
        Ok(self
            .draw(
                name,
                DrawRequest {
                    count: 1,
                    fill: Fill::Partial,
                    takes_text: false,
                },
                Queueing::Any,
            )
            .await?[0])
    }

    /// `INCRBY name count`.
    pub async fn incrby(&self, name: &str, count: u64) -> Ids {
        self.draw(
            name,
            DrawRequest {
                count,
                fill: Fill::Consecutive,
                takes_text: false,
            },
            Queueing::Any,
        )
        .await
    }

    pub async fn draw(&self, name: &str, want: DrawRequest, turn: Queueing) -> Ids {
        let (asked, segments) = (self.moment(), &self.node().segments);
        let draw = async {
            match segments.draw(name.as_bytes(), want, turn)? {
                Drawn::Now(grant) => Ok(grant),
                Drawn::Later(ticket) => {
                    segments.redeem(ticket).await.map(|redeemed| redeemed.grant)
                }
            }
        };
        let Counters { runs, look } = self.request(draw).await?;
        let mut ids: Vec<_> = runs.into_iter().flat_map(Run::ids).collect();
        let (count, site) = (ids.len() as u64, self.cluster.setup.node.segments.site);
        assert!(
            count == want.count || (want.fill == Fill::Partial && (1..want.count).contains(&count))
        );
        assert!(
            want.fill != Fill::Consecutive || ids.is_sorted_by(|a, b| a + 1 == *b),
            "a gap in {ids:?}"
        );
        assert!(
            ids.iter()
                .all(|id| id % site.stride() == self.cluster.site_index()),
            "{ids:?} on {site}"
        );

        let (mut series, mut order) = (name.to_string(), Order::Rising);
        match look {
            Render::Plain => {}
            Render::Formatted(period) => series = period.id(0),
            Render::Scrambled(scramble) => {
                ids.iter_mut().for_each(|id| *id = scramble.id(*id));
                order = Order::None;
            }
        }
        self.enter(name, series, order, asked, &ids);
        Ok(ids)
    }

    /// `IDGEN.SNOW layout count`.
    pub async fn snow(&self, layout: &str, count: u64) -> Ids {
        let (asked, generator) = (self.moment(), self.generator(layout));
        let take = async {
            let at_hand = generator.try_take(count)?;
            let missing = count - at_hand.map_or(0, |run| run.count);
            let rest = if missing > 0 {
                generator.take(missing).await?
            } else {
                Default::default()
            };
            Ok::<Vec<_>, idgen::snowflake::SnowflakeError>(
                at_hand.into_iter().chain(rest).flat_map(Run::ids).collect(),
            )
        };
        let ids = self.request(take).await?;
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

    pub async fn change(&self, name: &str, change: Change) -> Result<bool, String> {
        let rules = match change {
            Change::Create(ref options) => vec![Rule::Floor(options.start - 1)],
            Change::Set { floor, .. } | Change::Raise { floor } => vec![Rule::Floor(floor)],
            Change::Alter { max, strict, .. } => max
                .map(Rule::Max)
                .into_iter()
                .chain(strict.map(Rule::Strict))
                .collect(),
        };
        let (asked, began, cluster) = (self.moment(), Instant::now(), &self.cluster);
        let entered = cluster
            .history
            .lock()
            .propose(rules.into_iter().map(|rule| Ruling::new(name, rule, asked)));
        let applied = self.request(self.node().change(tag(name), change)).await?;
        if applied {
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
        Ok(applied)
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

    async fn request<T, E: ToString>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, String> {
        self.host(work)
            .await
            .ok_or("the process ended")?
            .map_err(|error| error.to_string())
    }

    fn moment(&self) -> Moment {
        self.cluster.history.lock().moment()
    }

    fn enter(&self, name: &str, series: String, order: Order, asked: Moment, ids: &[u64]) {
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

pub fn field(layout: &Layout, name: &str, id: u64) -> u64 {
    let field = layout
        .fields()
        .iter()
        .find(|field| field.name == name)
        .unwrap();
    (id >> field.shift) % (1 << field.bits)
}
