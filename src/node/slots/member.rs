//! What a node says about its blocks, and how it decides what to say next.

use serde::{Deserialize, Serialize};

use super::{Block, Blocks, Endpoint};

/// The part of a report that only a node with a cluster port has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub address: Endpoint,
    /// Rises with each change, so that a node can tell whether a listing has its latest report.
    pub version: u64,
    pub leaving: bool,
    /// The blocks that it is ready to serve, once no other node does.
    pub claimed: Blocks,
    pub served: Blocks,
}

/// What one node does with one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    None,
    Claimed,
    Served,
}

/// A node and its living peers.
pub struct Members<'a> {
    /// The node itself is first.
    all: Vec<&'a Member>,
    /// For each block, an index into `all`.
    owners: Vec<usize>,
}

impl Member {
    pub fn new(address: Endpoint) -> Self {
        Self {
            address,
            version: 0,
            leaving: false,
            claimed: Blocks::default(),
            served: Blocks::default(),
        }
    }

    pub fn hold(&self, block: Block) -> Hold {
        if self.served.contains(block) {
            Hold::Served
        } else if self.claimed.contains(block) {
            Hold::Claimed
        } else {
            Hold::None
        }
    }

    pub fn holds_nothing(&self) -> bool {
        self.claimed.is_empty() && self.served.is_empty()
    }

    pub fn with_holds(&self, hold: impl Fn(Block) -> Hold) -> Self {
        Self {
            claimed: Blocks::filter(|block| hold(block) == Hold::Claimed),
            served: Blocks::filter(|block| hold(block) == Hold::Served),
            ..self.clone()
        }
    }
}

impl<'a> Members<'a> {
    pub fn new(own: &'a Member, peers: &'a [Member]) -> Self {
        let all: Vec<_> = std::iter::once(own).chain(peers).collect();
        let seeds: Vec<_> = all.iter().map(|member| member.address.seed()).collect();
        let owner = |block| {
            let rank = |&index: &usize| (!all[index].leaving, score(seeds[index], block));
            (0..all.len()).max_by_key(rank).unwrap_or_default()
        };
        let owners = Block::all().map(owner).collect();
        Self { all, owners }
    }

    pub fn all(&self) -> &[&'a Member] {
        &self.all
    }

    /// The index of the member that should serve the block, by rendezvous hashing. So a node that
    /// joins or leaves moves no block between two others.
    pub fn owner(&self, block: Block) -> usize {
        self.owners[block.index()]
    }

    /// What the node is to hold next. `listed_version` is that of its own report, in the listing
    /// that the peers are from.
    pub fn decide(&self, listed_version: Option<u64>) -> Member {
        let (own, peers) = (self.all[0], &self.all[1..]);
        let is_listed = listed_version == Some(own.version);
        own.with_holds(|block| {
            let owner = self.owner(block);
            if owner != 0 {
                return match (own.hold(block), self.all[owner].hold(block)) {
                    (hold, Hold::None) => hold,
                    // The owner was taken for dead, and must first learn that its IDs are old.
                    (Hold::Served, Hold::Served) => Hold::Served,
                    _ => Hold::None,
                };
            }
            let by_peers = peers.iter().map(|peer| peer.hold(block)).max();
            match (own.hold(block), by_peers.unwrap_or(Hold::None)) {
                (Hold::Claimed, Hold::None) if is_listed => Hold::Served,
                (Hold::Served, Hold::None | Hold::Claimed) => Hold::Served,
                _ => Hold::Claimed,
            }
        })
    }

    /// Whether every block is served by its owner, and held by no other node.
    pub fn are_settled(&self) -> bool {
        Block::all().all(|block| {
            let owner = self.owner(block);
            let due = |index| {
                if index == owner {
                    Hold::Served
                } else {
                    Hold::None
                }
            };
            (0..self.all.len()).all(|index| self.all[index].hold(block) == due(index))
        })
    }
}

/// SplitMix64. It must never change, since nodes of different versions share one map.
fn score(seed: u64, block: Block) -> u64 {
    let mut bits = seed.wrapping_add((block.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn members(count: usize) -> Vec<Member> {
        let address = |number| format!("10.0.0.{number}:7379").parse().unwrap();
        (1..=count).map(address).map(Member::new).collect()
    }

    fn owners(members: &[Member]) -> Vec<usize> {
        let members = Members::new(&members[0], &members[1..]);
        Block::all().map(|block| members.owner(block)).collect()
    }

    #[test]
    fn blocks_are_shared_evenly_and_move_only_to_a_new_node() {
        let (three, four) = (owners(&members(3)), owners(&members(4)));
        let share = |owners: &[usize], node| owners.iter().filter(|&&it| it == node).count();
        assert!((0..3).all(|node| (65..=105).contains(&share(&three, node))));
        assert!((44..=84).contains(&share(&four, 3)));
        assert!(
            three
                .iter()
                .zip(&four)
                .all(|(old, new)| old == new || *new == 3)
        );

        let mut members = members(4);
        members[3].leaving = true;
        assert_eq!(owners(&members), three);
    }

    #[test]
    fn the_owners_are_the_same_in_every_version() {
        assert_eq!(
            owners(&members(3))[..16],
            [0, 0, 0, 1, 0, 2, 1, 1, 0, 2, 1, 2, 2, 1, 2, 1]
        );
    }

    /// Each node lists, decides and reports at its own pace, while nodes leave and come back.
    #[test]
    fn two_nodes_never_serve_one_block_and_the_map_settles() {
        for seed in 0..10 {
            let mut rng = SmallRng::seed_from_u64(seed);
            let mut nodes = members(3);
            let mut reports = nodes.clone();
            let mut listings = vec![reports.clone(); 3];
            for round in 0..400 {
                let index = rng.random_range(0..3);
                let mut next = nodes[index].clone();
                match rng.random_range(0..10) {
                    0 if round < 150 => next.leaving = !next.leaving,
                    0..4 => reports[index] = nodes[index].clone(),
                    4..7 => listings[index] = reports.clone(),
                    _ => {
                        let mut peers = listings[index].clone();
                        let listed = peers.remove(index).version;
                        next = Members::new(&nodes[index], &peers).decide(Some(listed));
                    }
                }
                next.version += u64::from(next != nodes[index]);
                nodes[index] = next;
                let servers = |block| nodes.iter().filter(move |it| it.served.contains(block));
                assert!(Block::all().all(|block| servers(block).count() <= 1));
            }
            assert!(Members::new(&nodes[0], &nodes[1..]).are_settled(), "{seed}");
        }
    }
}
