//! Several real nodes, the faults that can strike them, and a load that checks every ID.

mod ask;
mod deployment;
mod fault;
mod link;
mod load;
mod nodes;
mod record;
mod tally;

use std::thread;

pub use ask::{Ask, Order};
pub use deployment::{Backend, Deployment};
pub use fault::Fault;
pub use link::Protocol;
pub use load::{Job, Load};
pub use nodes::{Cluster, Node};
pub use record::{Record, Run};
pub use tally::Tally;

/// Like `map`, with a thread for each item, since most of the work here is waiting.
pub fn together<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .into_iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}
