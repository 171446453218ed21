//! Where one node sends the clients of each block.

use std::ops::RangeInclusive;

use super::member::{Hold, Members};
use super::{Block, Blocks, Endpoint, Slot};

/// The cluster as one node shows it to clients. Every slot has a node.
#[derive(Debug, PartialEq)]
pub struct SlotMap {
    /// The node itself is first.
    nodes: Vec<Endpoint>,
    /// Those of them that are stopping.
    leaving: Vec<Endpoint>,
    /// One for each block.
    places: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    node: usize,
    /// Otherwise a request waits here.
    takes_requests: bool,
}

/// A node, with its runs of slots.
pub type Shard<'a> = (&'a Endpoint, Vec<RangeInclusive<u16>>);

/// What to do with a request for a slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route<'a> {
    Serve,
    /// The slot is on its way from one node to another.
    Wait,
    Redirect(&'a Endpoint),
}

impl SlotMap {
    /// `releasing` are the blocks that the node's peers may still see it hold.
    pub(super) fn of(members: &Members<'_>, releasing: Blocks) -> Self {
        let place = |block| place(members, releasing, block);
        let nodes = members.all().iter().map(|member| member.address.clone());
        let leaving = members.all().iter().filter(|member| member.leaving);
        Self {
            nodes: nodes.collect(),
            leaving: leaving.map(|member| member.address.clone()).collect(),
            places: Block::all().map(place).collect(),
        }
    }

    pub fn route(&self, block: Block) -> Route<'_> {
        let place = self.places[block.index()];
        if !place.takes_requests {
            Route::Wait
        } else if place.node == 0 {
            Route::Serve
        } else {
            Route::Redirect(&self.nodes[place.node])
        }
    }

    pub fn own_address(&self) -> &Endpoint {
        &self.nodes[0]
    }

    /// Whether the map shows the key on this node.
    pub fn is_own(&self, key: &[u8]) -> bool {
        self.places[Slot::of(key).block().index()].node == 0
    }

    /// The longest runs of slots that one node has, in order.
    pub fn ranges(&self) -> Vec<(RangeInclusive<u16>, &Endpoint)> {
        let node = |block: &Block| &self.nodes[self.places[block.index()].node];
        let blocks: Vec<_> = Block::all().collect();
        let runs = blocks.chunk_by(|a, b| node(a) == node(b));
        runs.map(|run| {
            let (first, last) = (run[0], run[run.len() - 1]);
            (first.first_slot().0..=last.last_slot().0, node(&first))
        })
        .collect()
    }

    /// This node, and then the others.
    pub fn shards(&self) -> Vec<Shard<'_>> {
        self.by_node(&self.ranges())
    }

    /// [`Self::shards`], but a stopping node seems to keep one slot, for which it redirects.
    ///
    /// Redisson closes its connections to a node that has no slot, and fails the requests that are
    /// on them. This way it has first sent its traffic elsewhere.
    pub fn shards_with_leaving_nodes(&self) -> Vec<Shard<'_>> {
        let mut ranges = self.ranges();
        for node in &self.leaving {
            let kept = 1 + (node.seed() % u64::from(Slot::COUNT - 1)) as u16;
            let index = ranges.partition_point(|(slots, _)| *slots.end() < kept);
            let (slots, holder) = ranges[index].clone();
            let parts = [
                (*slots.start()..=kept - 1, holder),
                (kept..=kept, node),
                (kept + 1..=*slots.end(), holder),
            ];
            ranges.splice(index..=index, parts);
            ranges.retain(|(slots, _)| !slots.is_empty());
        }
        self.by_node(&ranges)
    }

    fn by_node(&self, ranges: &[(RangeInclusive<u16>, &Endpoint)]) -> Vec<Shard<'_>> {
        let ranges_of = |node| {
            let own = ranges.iter().filter(|(_, holder)| *holder == node);
            own.map(|(slots, _)| slots.clone()).collect::<Vec<_>>()
        };
        self.nodes
            .iter()
            .map(|node| (node, ranges_of(node)))
            .collect()
    }
}

/// A client is sent on only by a listing in which the other node holds the block, and this one does
/// not. So each redirect rests on a later listing than the one before, and none leads in a circle.
fn place(members: &Members<'_>, releasing: Blocks, block: Block) -> Place {
    let (all, owner) = (members.all(), members.owner(block));
    let own_hold = all[0].hold(block);
    if own_hold != Hold::None {
        return Place {
            node: 0,
            takes_requests: own_hold == Hold::Served,
        };
    }
    let holders = (1..all.len()).filter(|&index| all[index].hold(block) != Hold::None);
    let holder = holders.max_by_key(|&index| (index == owner, all[index].hold(block)));
    Place {
        node: holder.unwrap_or(owner),
        takes_requests: holder.is_some() && !releasing.contains(block),
    }
}
