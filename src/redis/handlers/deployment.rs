//! `IDGEN.LAYOUTS` and `IDGEN.NODES`.

use crate::issue::{LayoutInfo, NodeInfo};
use crate::redis::call::{Call, Handled};
use crate::resp::Value;

pub fn layouts(call: &mut Call<'_>) -> Handled {
    let layouts = call.issuer().layouts();
    call.reply(Value::array(layouts.into_iter().map(show_layout)))
}

pub fn nodes(call: &mut Call<'_>) -> Handled {
    call.reply_later(|issuer| async move {
        let nodes = issuer.fresh_nodes().await;
        Ok(Value::array(nodes.into_iter().map(show_node)))
    })
}

fn show_layout(layout: LayoutInfo) -> Value {
    let fields = layout
        .fields
        .iter()
        .map(|field| format!("{}:{}", field.name, field.bits));
    let workers = layout
        .workers
        .map(|range| format!("{}-{}", range.start(), range.end()));
    Value::map([
        ("name", layout.name.into()),
        ("fields", Value::array(fields)),
        ("tick_ms", layout.tick_ms.into()),
        ("epoch", layout.epoch.to_string().into()),
        ("runs_out", layout.runs_out.to_string().into()),
        ("workers", workers.into()),
        ("worker", layout.worker.map(|worker| worker.0).into()),
        ("default", layout.default.into()),
        ("even_shards", layout.even_shards.into()),
    ])
}

fn show_node(node: NodeInfo) -> Value {
    let workers = node
        .workers
        .into_iter()
        .map(|(layout, worker)| (layout, worker.0.into()));
    Value::map([
        ("id", node.id.to_string().into()),
        ("host", node.host.into()),
        ("address", node.address.into()),
        ("workers", Value::map(workers)),
        ("clock_offset_ms", node.clock_offset_ms.into()),
        ("serving", node.clock_ok.into()),
        ("revision", node.revision.0.into()),
    ])
}
