//! Reading and writing several tags as one step, which is atomic across all nodes.

use smallvec::SmallVec;

use super::{Applied, Change, Error, IdKind, Issuer, MaybeReady, Mode, Plan, Presence, Rewrite};
use crate::access::{Right, User};
use crate::clock::UnixMs;
use crate::model::Tag;
use crate::segment::{Outcome, Rows};

/// The tags as a running transaction sees them. A call that fails changes nothing.
pub struct Transaction<'a>(&'a mut Rows);

/// The results of a transaction that was to take effect several times.
pub struct Results<T> {
    /// One for each of the first runs.
    pub each: SmallVec<[T; 1]>,
    /// Why the other runs have none. If the error will pass, they may have taken effect.
    pub shortfall: Option<Error>,
}

impl Transaction<'_> {
    /// Notes that the transaction treats some tag as the field of a hash.
    pub fn note_hash_field(&self) {
        self.0.segments().note_hash_field();
    }

    pub fn now(&self) -> UnixMs {
        self.0.now()
    }

    pub fn presence(&mut self, tag: &Tag) -> Result<Presence, Error> {
        Ok(self.rows_for(tag)?.presence(tag)?)
    }

    /// The highest number that anybody can have been given; `None` for an unknown tag.
    pub fn value(&mut self, tag: &Tag) -> Result<Option<u64>, Error> {
        Ok(self.rows_for(tag)?.value(tag)?)
    }

    /// As [`Self::value`]. A later transaction that finds the same value knows that no ID has been
    /// issued from the tag in between.
    pub fn watch(&mut self, tag: &Tag) -> Result<Option<u64>, Error> {
        // The tag becomes strict, which somebody who only reads must not cause.
        if !self.user().has(Right::Change) {
            self.user().require(Right::Draw)?;
        }
        Ok(self.rows_for(tag)?.watch(tag)?)
    }

    /// Takes `count` consecutive IDs, and returns the tag's new value. Taking none only reads.
    pub fn add(&mut self, tag: &Tag, count: i64) -> Result<u64, Error> {
        match u64::try_from(count) {
            Ok(0) => Ok(self.value(tag)?.unwrap_or(0)),
            Ok(count) => {
                self.user().require(Right::Draw)?;
                Ok(self.rows_for(tag)?.add(tag, count)?)
            }
            Err(_) => Err(Error::request(
                "the increment must not be negative: that could issue IDs twice",
            )),
        }
    }

    /// Makes `number` the tag's value. It fails if that is lower than the present one.
    pub fn set(
        &mut self,
        tag: &Tag,
        number: u64,
        only_if: Option<Presence>,
        rewrite: Rewrite,
    ) -> Result<Applied, Error> {
        Ok(
            match self.rows_for(tag)?.set(tag, number, only_if, rewrite)? {
                Outcome::Skipped => Applied::No,
                _ => Applied::Yes,
            },
        )
    }

    pub fn raise(&mut self, tag: &Tag, floor: u64) -> Result<(), Error> {
        Ok(self.rows_for(tag)?.raise(tag, floor)?)
    }

    /// Runs several calls, and takes all of them back if `steps` fails.
    pub fn all_or_none<T, E>(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let savepoint = self.0.savepoint();
        let result = steps(self);
        if result.is_err() {
            self.0.roll_back(savepoint);
        }
        result
    }

    fn user(&self) -> &User {
        &self.0.actor().user
    }

    /// The only way to a tag's row.
    #[inline]
    fn rows_for(&mut self, tag: &Tag) -> Result<&mut Rows, Error> {
        self.user().require_tag(tag)?;
        Ok(self.0)
    }
}

impl Issuer {
    /// Queues a transaction after this handle's earlier ones. It is done once it has committed,
    /// and every live node follows it.
    ///
    /// `body` may run more often than planned, so it must have no other effect. Leases wait for
    /// it, so it must be short. A run that returns an error changes nothing.
    pub fn transact<T, E, F>(
        &mut self,
        mut plan: Plan,
        mut body: F,
    ) -> Result<impl Future<Output = Results<Result<T, E>>> + Send + use<T, E, F>, Error>
    where
        T: Send + 'static,
        E: Send + 'static,
        F: FnMut(&mut Transaction<'_>) -> Result<T, E> + Send + 'static,
    {
        // Other users' rows are not even locked. A hash's key need not be one of the user's tags.
        plan.tags.retain(|tag| self.sees(tag.as_bytes()));
        // A read fixes the tag's floor, unless the transaction is one that stores nothing.
        if !Right::ALL.iter().any(|right| self.user().has(*right)) {
            plan.mode = Mode::Read;
        }
        let (shared, actor) = (self.shared.clone(), self.actor.clone());
        // Transactions on the tags in use add no rows to their commit, however many they are.
        let is_cold = |tag: &&Tag| !shared.node.segments.exists_in_memory(tag.as_bytes());
        let cold = plan.tags.iter().filter(is_cold).count();
        let place = (cold > 0).then(|| self.take_place(cold));
        let caller = self.caller.get_or_insert_default();
        let body = move |rows: &mut Rows| {
            rows.act_for(&actor);
            body(&mut Transaction(rows))
        };
        let pending = shared.node.segments.transact(caller, plan, body)?;
        Ok(async move {
            let outcome = shared.node.outcome_of(pending).await;
            drop(place);
            match outcome {
                Ok(committed) => {
                    shared.stats.count_issued(IdKind::Segment, committed.issued);
                    Results {
                        each: committed.results,
                        shortfall: committed.shortfall.map(Error::from),
                    }
                }
                Err(error) => Results {
                    each: SmallVec::new(),
                    shortfall: Some(error.into()),
                },
            }
        })
    }

    /// Sets every tag or none, each under the rules of [`Change::Set`]. `only_if` must hold for
    /// all.
    pub fn set_all(
        &mut self,
        numbers: Vec<(Tag, u64)>,
        only_if: Option<Presence>,
    ) -> Result<MaybeReady<Applied>, Error> {
        let tags = numbers.iter().map(|(tag, _)| tag.clone()).collect();
        let set_all = move |tx: &mut Transaction<'_>| {
            if let Some(wanted) = only_if {
                for (tag, _) in &numbers {
                    if tx.presence(tag)? != wanted {
                        return Ok(Applied::No);
                    }
                }
            }
            for (tag, number) in &numbers {
                let set = Change::Set {
                    floor: *number,
                    only_if: None,
                };
                tx.rows_for(tag)?.change(tag, &set)?;
            }
            Ok(Applied::Yes)
        };
        let applied = self.transact_once(tags, set_all)?;
        Ok(MaybeReady::Pending(Box::pin(async move {
            applied.await.map_err(Error::of_set)
        })))
    }

    /// [`Self::transact`] for a transaction that writes, and takes effect once.
    pub fn transact_once<T, E, F>(
        &mut self,
        tags: SmallVec<[Tag; 2]>,
        body: F,
    ) -> Result<impl Future<Output = Result<T, E>> + Send + use<T, E, F>, Error>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
        F: FnMut(&mut Transaction<'_>) -> Result<T, E> + Send + 'static,
    {
        let plan = Plan {
            tags,
            mode: Mode::Write,
            times: 1,
        };
        let results = self.transact(plan, body)?;
        Ok(async move {
            let mut results = results.await;
            match results.shortfall {
                Some(error) => Err(error.into()),
                None => results.each.remove(0),
            }
        })
    }
}
