//! `CLUSTER` and `READONLY`. Every node is a master with no replica.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::node::slots::{Endpoint, Shard, Slot, SlotMap};
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::resp::Value;

pub fn slots(call: &mut Call<'_>) -> Handled {
    let map = map(call)?;
    let describe = |(slots, node): (RangeInclusive<u16>, &Endpoint)| {
        let other_addresses = Value::Map(Vec::new());
        let master = [
            node.host.as_str().into(),
            number(node.port),
            node.id().into(),
            other_addresses,
        ];
        let (first, last) = slots.into_inner();
        Value::array([number(first), number(last), Value::array(master)])
    };
    call.reply(Value::array(map.ranges().into_iter().map(describe)))
}

pub fn shards(call: &mut Call<'_>) -> Handled {
    let map = map(call)?;
    let describe = |(node, ranges): Shard<'_>| {
        let bounds = ranges.iter().flat_map(|it| [*it.start(), *it.end()]);
        let master = Value::map([
            ("id", node.id().into()),
            ("port", number(node.port)),
            ("ip", node.host.as_str().into()),
            ("endpoint", node.host.as_str().into()),
            ("role", "master".into()),
            ("replication-offset", number(0)),
            ("health", "online".into()),
        ]);
        Value::map([
            ("slots", Value::array(bounds.map(number))),
            ("nodes", Value::array([master])),
        ])
    };
    call.reply(Value::array(map.shards().into_iter().map(describe)))
}

pub fn nodes(call: &mut Call<'_>) -> Handled {
    let map = map(call)?;
    let mut text = String::new();
    for (node, ranges) in map.shards_with_leaving_nodes() {
        let myself = if node == map.own_address() {
            "myself,"
        } else {
            ""
        };
        // Nodes never talk to each other, so there is no bus port, ping or epoch to show.
        let _ = write!(
            text,
            "{} {node}@0 {myself}master - 0 0 0 connected",
            node.id()
        );
        for slots in ranges {
            let _ = write!(text, " {}-{}", slots.start(), slots.end());
        }
        text.push('\n');
    }
    call.out().text(&text);
    Ok(())
}

pub fn info(call: &mut Call<'_>) -> Handled {
    let map = map(call)?;
    let (shards, slots) = (map.shards(), Slot::COUNT);
    let with_slots = shards.iter().filter(|(_, ranges)| !ranges.is_empty());
    let text = format!(
        "cluster_state:ok\r\ncluster_slots_assigned:{slots}\r\ncluster_slots_ok:{slots}\r\n\
         cluster_slots_pfail:0\r\ncluster_slots_fail:0\r\ncluster_known_nodes:{}\r\n\
         cluster_size:{}\r\ncluster_current_epoch:0\r\ncluster_my_epoch:0\r\n",
        shards.len(),
        with_slots.count()
    );
    call.out().text(&text);
    Ok(())
}

pub fn myid(call: &mut Call<'_>) -> Handled {
    let id = map(call)?.own_address().id();
    call.reply(id)
}

pub fn keyslot(call: &mut Call<'_>) -> Handled {
    map(call)?;
    call.reply(number(Slot::of(call.word(2)).0))
}

/// `READONLY` and `READWRITE`, which make no difference on a master.
pub fn read_mode(call: &mut Call<'_>) -> Handled {
    map(call)?;
    call.reply(Value::OK)
}

/// Some clients choose their mode by the exact words of this error.
fn map(call: &Call<'_>) -> Result<Arc<SlotMap>, Error> {
    let disabled = || Error::request("This instance has cluster support disabled");
    call.state.slot_map().ok_or_else(disabled)
}

fn number(value: u16) -> Value {
    Value::Integer(value.into())
}
