//! What idgen needs of a database: the [`Store`] of tags and the [`Coordinator`] of nodes.
//!
//! Both are deliberately dumb. They lock, read and write; every rule lives above them, once.

pub mod etcd;
mod health;
mod imports;
mod margin;
mod meta;
mod origin;
mod snapshot;
pub mod sql;
mod table;
mod trust;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
pub use health::{DEADLINE, Health};
pub use imports::{Import, Imports};
pub use margin::Margin;
pub use meta::StoreMeta;
pub use origin::Origin;
pub use snapshot::Snapshot;
pub use table::Table;
pub use trust::{Departures, Doubt, Trust};

use crate::clock::UnixMs;
use crate::model::{Key, KeyRow, Revision, Tag, TagRow, Token};

/// The highest format of a store that this idgen reads. See [`StoreMeta::format`].
pub const FORMAT_VERSION: u64 = 2;

/// The key of the entry that says which store this is. It is written once, by `idgen init`.
pub const IDENTITY_KEY: &str = "identity/store";

/// The longest that one exchange with a database may take.
pub const TIMEOUT: Duration = Duration::from_millis(2500);

/// The messages are for users, and never hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Unreachable, slow, full or read-only. A write may have been applied, or may be yet.
    #[error("{0}")]
    Unavailable(String),
    /// Nothing was written, and asking again will not help: the fault is in the data or the setup.
    #[error("{0}")]
    Rejected(String),
    /// Nothing was written, because another session keeps the rows of these tags locked. The store
    /// is well, and takes the same work without them. The tags are sorted, and never none.
    #[error(
        "another session of the database keeps the row of the tag {:?} locked, until its \
         transaction ends",
        .0[0].as_str()
    )]
    Locked(Vec<Tag>),
}

impl StoreError {
    pub fn replaced() -> Self {
        Self::Rejected(
            "the store is not the one that this node started on, and could repeat its IDs; bring \
             that one back, or run `idgen raise --ids N` on the new one and restart this node"
                .into(),
        )
    }

    pub fn stopped() -> Self {
        Self::Unavailable("this node has stopped".into())
    }

    pub fn sealed() -> Self {
        Self::Rejected(
            "this store was imported into another and is sealed; point --store at the new one"
                .into(),
        )
    }
}

/// Differs once the database server has restarted or been replaced, which is when it may have
/// forgotten commits. Empty for SQLite and etcd, where there is no such server to watch.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ServerId(pub String);

impl ServerId {
    pub fn can_fail_over(&self) -> bool {
        !self.0.is_empty()
    }
}

/// What a transaction touches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// Sorted, without repeats.
    pub tags: &'a [Tag],
    /// Keys of gapless tags, sorted, without repeats. They have no locks but those of their tags.
    pub keys: &'a [(Tag, Key)],
    /// The node whose commit number is read, and may be written.
    pub node: Option<Token>,
    /// Whether every node's commit number is read.
    pub all_nodes: bool,
    /// Whether the meta may be written. Such transactions commit one at a time.
    pub lock_meta: bool,
}

/// What a transaction read, and after the edit what it writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TxState {
    pub server: ServerId,
    /// As it is now. A change shows before the first commit to the changed store is acknowledged.
    pub origin: Origin,
    /// The text of the entry [`IDENTITY_KEY`].
    pub identity: Option<String>,
    pub meta: StoreMeta,
    /// The other nodes' commit numbers, if the scope has `all_nodes`. An edit may remove one, which
    /// deletes that node's row. If that node commits meanwhile, the edit runs again.
    pub peers: BTreeMap<Token, u64>,
    /// The number in the node's own row; 0 if there is no such row. Writing 0 deletes the row.
    pub commit_number: u64,
    /// One for each tag of the scope. An edit may create a row, and never removes one.
    pub rows: Vec<Option<TagRow>>,
    /// One for each key of the scope. An edit may create a row, and never changes one. If another
    /// key has the new row's number, the transaction is rejected.
    pub keys: Vec<Option<KeyRow>>,
}

/// What a transaction does to the state that it has read.
pub type Edit<'a> = &'a mut (dyn FnMut(&mut TxState) + Send);

/// Where a scan of the tags begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// Past this many rows. It costs time in proportion.
    Offset(u64),
    After(Tag),
}

/// A tag's row, or why that one row cannot be read.
pub type RowOrDamage = Result<TagRow, StoreError>;

/// A tag whose floor or options were changed.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedTag {
    pub tag: Tag,
    pub revision: Revision,
    pub row: RowOrDamage,
}

/// Dropping any of these futures is safe, and leaves the outcome unknown.
#[async_trait]
pub trait Store: Send + Sync {
    /// In one transaction: locks the scope's tags in order, reads their state, runs `edit` on it
    /// and writes whatever that changed. Returns the edited state once the commit is durable.
    ///
    /// All else is read after the tags are locked. `edit` runs again on a fresh state if the
    /// transaction lost a race and surely rolled back; it never does after an unknown outcome.
    async fn transact(&self, scope: Scope<'_>, edit: Edit<'_>) -> Result<TxState, StoreError>;

    /// The committed rows of these tags, in any order and with any repeats, without locking.
    async fn read(&self, tags: &[Tag]) -> Result<Vec<Option<TagRow>>, StoreError>;

    /// Up to `limit` names, periods' included, in an order that never changes.
    async fn names(&self, from: &Position, limit: usize) -> Result<Vec<Tag>, StoreError>;

    /// As [`Self::names`], each with its row.
    async fn scan(
        &self,
        from: &Position,
        limit: usize,
    ) -> Result<Vec<(Tag, RowOrDamage)>, StoreError>;

    /// Up to `limit` tags that were changed later than `after`, in the order of their revisions.
    async fn changed(&self, after: Revision, limit: usize) -> Result<Vec<ChangedTag>, StoreError>;

    /// Durably makes a damaged row's `max_id` at least this, and leaves the damage as it is.
    ///
    /// Where `max_id` is itself the damage, it stays too: no node can know what it should be.
    async fn raise_damaged(&self, tag: &Tag, max_id: u64) -> Result<(), StoreError>;

    /// Up to `limit` keys of one period of a tag whose numbers are above `after`, in their order.
    /// It is rejected, with the remedy, if the store cannot hold keys.
    async fn keys(
        &self,
        tag: &Tag,
        period: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(Key, KeyRow)>, StoreError>;

    /// The number of tags, without periods.
    async fn count(&self) -> Result<u64, StoreError>;
}

/// One key of a coordinator, with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: String,
    /// What is left of the time that it was put for, by the coordinator's clock. `None` if it is
    /// permanent, or if the coordinator cannot tell, as etcd cannot after a change of leader.
    pub expires_in: Option<Duration>,
}

/// The entries of a coordinator at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub server: ServerId,
    /// The database server's wall time. etcd tells none, and SQLite's is the reader's own.
    pub clock: Option<UnixMs>,
    /// Sorted by key, without those that have expired.
    pub entries: Vec<Entry>,
}

/// What must still be true when a swap commits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SwapGuard {
    pub server: ServerId,
    /// A node whose row must exist. Only a coordinator that is also the store has such rows.
    pub node: Option<Token>,
    /// The origin that the store must still have. An empty one matches any.
    pub origin: Origin,
}

impl From<ServerId> for SwapGuard {
    fn from(server: ServerId) -> Self {
        Self {
            server,
            ..Self::default()
        }
    }
}

/// A small, linearizable map of text. Keys are ASCII, and at most 255 bytes long.
#[async_trait]
pub trait Coordinator: Send + Sync {
    async fn list(&self, prefix: &str) -> Result<Listing, StoreError>;

    /// Durably sets `key` to `new`, if its whole value is `old` (`None`: there is no such key) and
    /// the guard holds. Returns whether it did.
    async fn swap(
        &self,
        guard: &SwapGuard,
        key: &str,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool, StoreError>;

    /// Sets `key` until `ttl` has passed by the coordinator's clock. A `ttl` of zero removes it.
    async fn put(&self, key: &str, value: &str, ttl: Duration) -> Result<(), StoreError>;
}
