//! Notices a store that may have forgotten commits, and decides when it can be used again.
//!
//! A restore, a copy or the promotion of a replica keeps a prefix of a store's commits. These
//! invariants make sure that no ID of a lost commit is issued again:
//!
//! 1. A node has a row in the store before it leases or claims anything. Every commit of the node
//!    writes a higher number into that row.
//! 2. A row is removed only while the store is trusted, and by a commit that records the
//!    departure. So if a removal has survived, every earlier commit of that node has too.
//! 3. The store is in doubt once its origin differs from the recorded one, or a node finds that
//!    something it has seen is missing. A store in doubt grants no lease and no new worker ID.
//! 4. A node vouches only after it has written back every bound and key that it holds.
//! 5. The doubt ends when every node that the store or any other node knew has vouched, one of
//!    them has run across the change, and none has lost knowledge of a lost commit. Otherwise
//!    only the operator can end it: with `idgen raise`, or by promising synchronous replication.
//!
//! [`Witness`] keeps them, and [`decide`] says what a node may do meanwhile. Neither does any IO.

mod decision;
mod doubt;
mod findings;
mod guard;
mod shared;
mod silence;
mod unanswered;
mod wait;
mod witness;

pub use decision::{Ceilings, ClaimPermit, Observed, decide};
pub use doubt::{adopt, check, record_doubt};
pub use guard::{CommitError, CommitGuard};
pub use shared::{Advice, Failover, Progress, Standing, StoreStatus};
pub use silence::Silence;
pub use wait::{FailoverWait, PAUSE};
pub use witness::{Replication, Witness};
