//! One machine's connection to a database, and everything that can go wrong with it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use idgen::model::{Key, KeyRow, Revision, Tag, TagRow, Token};
use idgen::store::{
    ChangedTag, Coordinator, Edit, Listing, Position, RowOrDamage, Scope, Store, StoreError,
    SwapGuard, TIMEOUT, TxState,
};
use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep, sleep_until};

use super::database::{Database, Write};
use super::ms;

#[derive(Clone, Copy, Debug)]
pub enum Weather {
    /// Every exchange takes this long.
    Steady(Duration),
    /// As `Steady`, and a transaction takes the second time more for each of its tags.
    PerTag(Duration, Duration),
    /// Exchanges take up to this long, and this share of them meets a [`Fault`].
    Rough(Duration, f64),
    /// Connections are refused.
    Down,
    /// Nothing comes back.
    Blackhole,
}

pub const CLEAR: Weather = Weather::Steady(Duration::ZERO);

/// What happens to one write. A read just fails.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// An error, and nothing is written.
    Lost,
    /// An error at once, and the write is applied after this long.
    Late(Duration),
    /// The write is applied, and the answer takes this long.
    SlowAnswer(Duration),
    /// The transaction loses a race, and runs again after this long.
    Rerun(Duration),
}

tokio::task_local! {
    /// Learns the token of the node that runs in this task, even before the node is ready.
    pub static NODE: Arc<OnceLock<Token>>;
}

pub struct Link {
    database: Arc<Mutex<Database>>,
    state: Mutex<State>,
}

struct State {
    weather: Weather,
    planned: Option<Fault>,
    rng: SmallRng,
    /// The latest instant with exchanges, and their number.
    burst: (Instant, u32),
    exchanges: usize,
}

impl Link {
    pub fn new(database: &Arc<Mutex<Database>>, seed: u64) -> Arc<Self> {
        let (rng, burst) = (SmallRng::seed_from_u64(seed), (Instant::now(), 0));
        let state = State {
            weather: CLEAR,
            planned: None,
            rng,
            burst,
            exchanges: 0,
        };
        Arc::new(Self {
            database: database.clone(),
            state: state.into(),
        })
    }

    pub fn set(&self, weather: Weather) {
        self.state.lock().weather = weather;
    }

    /// How many requests it has carried.
    pub fn exchanges(&self) -> usize {
        self.state.lock().exchanges
    }

    /// Plans a fault for the next commit or swap.
    pub fn plan(&self, fault: Fault) {
        self.state.lock().planned = Some(fault);
    }

    /// Carries a request to the server, and returns how long the answer will take.
    async fn send(&self) -> Result<Duration, StoreError> {
        self.refuse_to_spin();
        self.state.lock().exchanges += 1;
        let weather = self.state.lock().weather;
        let [there, back] = match weather {
            Weather::Steady(latency) | Weather::PerTag(latency, _) => [latency / 2; 2],
            Weather::Rough(longest, _) => {
                let rng = &mut self.state.lock().rng;
                [(); 2].map(|()| ms(rng.random_range(0..=longest.as_millis() as u64 / 2)))
            }
            Weather::Down => return Err(broken()),
            Weather::Blackhole => {
                sleep(TIMEOUT).await;
                return Err(broken());
            }
        };
        wait(there).await;
        Ok(back)
    }

    /// A loop that never waits would stop simulated time, and hang the test.
    fn refuse_to_spin(&self) {
        let (burst, now) = (&mut self.state.lock().burst, Instant::now());
        *burst = (now, if burst.0 == now { burst.1 + 1 } else { 1 });
        assert!(burst.1 < 1000, "a node calls its database in a busy loop");
    }

    fn random_fault(&self) -> Option<Fault> {
        let State { weather, rng, .. } = &mut *self.state.lock();
        matches!(*weather, Weather::Rough(_, share) if rng.random_bool(share)).then(|| {
            let delay = ms(rng.random_range(0..2000));
            match rng.random_range(0..5) {
                0 => Fault::Lost,
                1 => Fault::Late(Duration::ZERO),
                2 => Fault::Late(delay),
                3 => Fault::SlowAnswer(delay),
                _ => Fault::Rerun(delay / 10),
            }
        })
    }

    fn next_fault(&self) -> Option<Fault> {
        let planned = self.state.lock().planned.take();
        planned.or_else(|| self.random_fault())
    }

    async fn ask<T>(&self, question: impl FnOnce(&mut Database) -> T) -> Result<T, StoreError> {
        let back = self.send().await?;
        let answer = question(&mut self.database.lock());
        self.answer(answer, back).await
    }

    fn answer<T>(&self, answer: T, back: Duration) -> impl Future<Output = Result<T, StoreError>> {
        let answer = if self.random_fault().is_some() {
            Err(broken())
        } else {
            Ok(answer)
        };
        async move {
            wait(back).await;
            answer
        }
    }

    async fn write(
        &self,
        write: Write,
        fault: Option<Fault>,
        back: Duration,
    ) -> Result<bool, StoreError> {
        let back = match fault {
            Some(Fault::Lost) => return Err(broken()),
            Some(Fault::Late(delay)) => {
                self.database.lock().write_later(delay, write);
                return Err(broken());
            }
            Some(Fault::SlowAnswer(delay)) => delay,
            Some(Fault::Rerun(_)) | None => back,
        };
        let written = self.database.lock().write(write);
        wait(back).await;
        Ok(written)
    }

    async fn run(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, StoreError> {
        assert!(
            scope.tags.is_sorted_by(|a, b| a < b),
            "a scope's tags are sorted, without repeats"
        );
        let back = self.send().await?;
        let weather = self.state.lock().weather;
        if let Weather::PerTag(_, each) = weather {
            wait(each * scope.tags.len() as u32).await;
        }
        loop {
            let read = self.lock(scope).await?;
            let mut edited = read.clone();
            edit(&mut edited);
            if edited == read {
                return self.answer(edited, back).await;
            }
            assert!(
                scope.lock_meta || edited.meta == read.meta,
                "the header was not locked"
            );
            if self.database.lock().reuses_a_number(scope.keys, &edited) {
                return Err(StoreError::Rejected("a number has two keys".into()));
            }
            let mut retired: Vec<_> = read.peers.keys().copied().collect();
            retired.retain(|peer| !edited.peers.contains_key(peer));
            if let Some(until) = self.locked_until_any(&retired) {
                sleep_until(until).await;
                continue;
            }
            let fault = self.next_fault();
            if let Some(Fault::Rerun(delay)) = fault {
                wait(delay).await;
                continue;
            }
            let (tags, node, locks_meta) = (scope.tags.to_vec(), scope.node, scope.lock_meta);
            let commit = Write::Commit {
                tags,
                keys: scope.keys.to_vec(),
                node,
                locks_meta,
                retired,
                edited: edited.clone().into(),
            };
            return self.write(commit, fault, back).await.map(|_| edited);
        }
    }

    /// Until when a commit on its way holds the row of one of these nodes.
    fn locked_until_any(&self, nodes: &[Token]) -> Option<Instant> {
        let row_of = |node: &Token| Scope {
            node: Some(*node),
            ..Scope::default()
        };
        nodes
            .iter()
            .find_map(|node| self.database.lock().locked_until(row_of(node)))
    }

    async fn all_rows(&self) -> Result<Vec<ChangedTag>, StoreError> {
        let list = |database: &mut Database| {
            let poisoned = database.poisoned.clone();
            let listed = |(tag, row): (Tag, TagRow)| ChangedTag {
                revision: row.revision,
                row: if poisoned.as_ref() == Some(&tag) {
                    Err(damage())
                } else {
                    Ok(row)
                },
                tag,
            };
            database
                .data()
                .rows
                .clone()
                .into_iter()
                .map(listed)
                .collect()
        };
        self.ask(list).await
    }

    async fn lock(&self, scope: Scope<'_>) -> Result<TxState, StoreError> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let until = {
                let mut database = self.database.lock();
                match database.locked_until(scope) {
                    _ if database
                        .poisoned
                        .as_ref()
                        .is_some_and(|tag| scope.tags.contains(tag)) =>
                    {
                        return Err(damage());
                    }
                    Some(_) if Instant::now() >= deadline => return Err(broken()),
                    Some(until) => until,
                    None => return Ok(database.tx(scope)),
                }
            };
            sleep_until(until.min(deadline)).await;
        }
    }
}

#[async_trait]
impl Store for Link {
    async fn transact(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, StoreError> {
        if let Some(node) = scope.node {
            let _ = NODE.try_with(|token| token.set(node));
        }
        // A poll takes in all that it reads, and any other transaction only if it commits.
        let mut is_taken_in = false;
        let mut edit = |tx: &mut TxState| {
            let number = tx.commit_number;
            edit(tx);
            is_taken_in = scope.tags.is_empty() || tx.commit_number != number;
        };
        let tx = self.run(scope, &mut edit).await?;
        if let Some(node) = scope.node.filter(|_| scope.all_nodes && is_taken_in) {
            let departed = tx.meta.trust.departures.latest.iter().map(|(node, _)| node);
            let others = tx.peers.keys().chain(departed).copied();
            self.database.lock().losses.saw(node, others);
        }
        Ok(tx)
    }

    async fn read(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, StoreError> {
        let scope = Scope {
            tags,
            ..Scope::default()
        };
        let read = |database: &mut Database| match &database.poisoned {
            Some(tag) if tags.contains(tag) => Err(damage()),
            _ => Ok(database.tx(scope).rows),
        };
        self.ask(read).await?
    }

    async fn names(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, StoreError> {
        let rows = self.scan(from, limit).await?;
        Ok(rows.into_iter().map(|(tag, _)| tag).collect())
    }

    async fn scan(
        &self,
        from: &Position,
        limit: usize,
    ) -> Result<Vec<(Tag, RowOrDamage)>, StoreError> {
        let rows = self
            .all_rows()
            .await?
            .into_iter()
            .map(|row| (row.tag, row.row));
        Ok(match from {
            Position::Offset(offset) => rows.skip(*offset as usize).take(limit).collect(),
            Position::After(last) => rows.filter(|(tag, _)| tag > last).take(limit).collect(),
        })
    }

    async fn changed(&self, after: Revision, limit: usize) -> Result<Vec<ChangedTag>, StoreError> {
        let mut rows = self.all_rows().await?;
        rows.retain(|row| row.revision > after);
        rows.sort_by_key(|row| row.revision);
        rows.truncate(limit);
        Ok(rows)
    }

    async fn raise_damaged(&self, tag: &Tag, max_id: u64) -> Result<(), StoreError> {
        let back = self.send().await?;
        let tags = vec![tag.clone()];
        let mut edited = self.database.lock().tx(Scope {
            tags: &tags,
            ..Scope::default()
        });
        let Some(row) = &mut edited.rows[0] else {
            return Err(damage());
        };
        row.max_id = row.max_id.max(max_id);
        let commit = Write::Commit {
            tags,
            keys: Vec::new(),
            node: None,
            locks_meta: false,
            retired: Vec::new(),
            edited: Box::new(edited),
        };
        self.write(commit, self.next_fault(), back).await.map(drop)
    }

    async fn keys(
        &self,
        tag: &Tag,
        period: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(Key, KeyRow)>, StoreError> {
        let mut all = self.ask(|database| database.data().keys.clone()).await?;
        all.retain(|(owner, _), row| owner == tag && row.period == period && row.number > after);
        let mut keys: Vec<_> = all.into_iter().map(|((_, key), row)| (key, row)).collect();
        keys.sort_by_key(|(_, row)| row.number);
        keys.truncate(limit);
        Ok(keys)
    }

    async fn count(&self) -> Result<u64, StoreError> {
        self.ask(|database| {
            database
                .data()
                .rows
                .keys()
                .filter(|tag| !tag.is_period())
                .count() as u64
        })
        .await
    }
}

#[async_trait]
impl Coordinator for Link {
    async fn list(&self, prefix: &str) -> Result<Listing, StoreError> {
        self.ask(|database| database.list(prefix)).await
    }

    async fn swap(
        &self,
        guard: &SwapGuard,
        key: &str,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool, StoreError> {
        let back = self.send().await?;
        let swap = Write::Swap {
            guard: guard.clone(),
            key: key.into(),
            old: old.map(Into::into),
            new: new.into(),
        };
        self.write(swap, self.next_fault(), back).await
    }

    async fn put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), StoreError> {
        let back = self.send().await?;
        let put = Write::Put {
            key: key.into(),
            value: value.into(),
            ttl,
        };
        self.write(put, self.random_fault(), back).await.map(drop)
    }
}

async fn wait(time: Duration) {
    if !time.is_zero() {
        sleep(time).await;
    }
}

fn damage() -> StoreError {
    StoreError::Rejected("the row is damaged".into())
}

fn broken() -> StoreError {
    StoreError::Unavailable("the connection broke".into())
}
