//! What a caller can ask of a node, whatever its protocol: to issue IDs, to create and change
//! tags, and to describe them.
//!
//! The limits, the kinds of error and the counting are all here, so a protocol only parses a
//! request, calls an [`Issuer`], and writes the result. What comes back are finished IDs, never
//! the counters behind them.
//!
//! An issuer acts as one user, and reaches only what that user may: see `permission`.

mod change;
mod condition;
mod decode;
mod deployment;
mod describe;
mod draw;
mod error;
mod gapless;
mod hints;
mod ids;
mod permission;
mod read;
mod search;
mod share;
mod stats;
mod transaction;

use std::sync::{Arc, OnceLock};

pub use change::{Applied, tag_kind};
pub use condition::Condition;
pub use deployment::{LayoutInfo, NodeInfo};
pub use describe::{Description, Field};
pub use error::{Cause, Error, Remedy, Retry};
use futures_util::future::{BoxFuture, Either, FutureExt, Ready, ready};
pub use ids::{Id, IdWriter, Ids, UuidBatch, Written};
pub use read::{TagInfo, TagPage};
pub use search::Matches;
use share::{Places, Share};
pub use stats::{Failure, IdKind, Stats};
pub use transaction::{Results, Transaction};

use crate::access::Actor;
use crate::node::Node;
pub use crate::node::UuidVersion;
use crate::segment::Caller;
pub use crate::segment::{
    Change, DrawRequest, Fill, MAX_TRANSACTION_TAGS, Mode, Plan, Presence, Queueing, Rewrite, Step,
};

/// The limits on a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The most IDs in one batch.
    pub max_count: u64,
}

/// One caller's handle on the node. Each connection has a clone of its own.
///
/// It counts the IDs that it issues by itself, so that a request touches no shared counter. The
/// counts reach [`Stats`] at [`Self::publish_counts`], or when the handle is dropped.
pub struct Issuer {
    shared: Arc<Shared>,
    actor: Arc<Actor>,
    unpublished: [u64; IdKind::ALL.len()],
    /// Keeps this handle's transactions in order, once it has sent one.
    caller: Option<Caller>,
    /// Set once a request of this handle has waited for the store.
    share: OnceLock<Arc<Share>>,
}

struct Shared {
    node: Arc<Node>,
    settings: Settings,
    stats: Arc<Stats>,
    places: Arc<Places>,
}

/// A result that memory gave at once, or the work that will give it. Either can be awaited.
pub enum MaybeReady<T> {
    Ready(T),
    Pending(BoxFuture<'static, Result<T, Error>>),
}

impl Issuer {
    /// A handle that has no tags and no rights. [`Self::acting_as`] makes those that have.
    pub fn new(node: Arc<Node>, settings: Settings) -> Self {
        let shared = Shared {
            node,
            settings,
            stats: Arc::default(),
            places: Arc::default(),
        };
        Self::sharing(Arc::new(shared), Arc::default())
    }

    /// It is private, so that no protocol can reach a tag without the check of its user.
    #[inline]
    fn node(&self) -> &Node {
        &self.shared.node
    }

    pub fn stats(&self) -> &Arc<Stats> {
        &self.shared.stats
    }

    pub fn publish_counts(&mut self) {
        for kind in IdKind::ALL {
            let count = std::mem::take(&mut self.unpublished[kind as usize]);
            if count > 0 {
                self.shared.stats.count_issued(kind, count);
            }
        }
    }

    fn sharing(shared: Arc<Shared>, actor: Arc<Actor>) -> Self {
        Self {
            shared,
            actor,
            unpublished: [0; IdKind::ALL.len()],
            caller: None,
            share: OnceLock::new(),
        }
    }

    #[inline]
    fn count_issued(&mut self, kind: IdKind, count: u64) {
        self.unpublished[kind as usize] += count;
    }

    /// As [`Self::pending`], for a request that has queued so many rows for the store.
    fn queued<T, F>(&self, rows: usize, work: impl FnOnce(Self) -> F) -> MaybeReady<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let place = self.take_place(rows);
        self.pending(|issuer| work(issuer).inspect(move |_| drop(place)))
    }

    /// Leaves the rest of a request to `work`, which gets a handle of its own.
    fn pending<T, F>(&self, work: impl FnOnce(Self) -> F) -> MaybeReady<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        MaybeReady::Pending(Box::pin(work(self.clone())))
    }
}

impl Clone for Issuer {
    fn clone(&self) -> Self {
        Self::sharing(self.shared.clone(), self.actor.clone())
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.publish_counts();
    }
}

impl<T> IntoFuture for MaybeReady<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Either<Ready<Self::Output>, BoxFuture<'static, Self::Output>>;

    fn into_future(self) -> Self::IntoFuture {
        match self {
            Self::Ready(value) => Either::Left(ready(Ok(value))),
            Self::Pending(work) => Either::Right(work),
        }
    }
}
