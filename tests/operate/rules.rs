//! Nodes that create tags by different rules.

use crate::support::{Server, eventually};
use crate::web::idgen;

fn others(node: &Server) -> f64 {
    node.metrics()["idgen_nodes_with_other_rules"]
}

#[test]
fn a_rolling_change_of_the_rules_is_noticed_until_it_is_over() {
    let old = idgen();
    let new = old
        .clone()
        .config("[[tags]]\nmatch = 'invoice:*'\nstrict = true");
    let mut first = old.start();
    let second = new.start();
    for (node, peer) in [(&first, &second), (&second, &first)] {
        eventually("the difference shows", || others(node) == 1.0);
        let warning = node.wait_for_log("other [[tags]] rules");
        assert!(warning.contains(&peer.address().to_string()), "{warning}");
        node.client().call("INCR order").id();
    }

    first.stop();
    let _first = new.start();
    eventually("the peer shows", || second.metrics()["idgen_nodes"] == 2.0);
    eventually("the rules agree", || others(&second) == 0.0);
    assert_eq!(second.log().matches("other [[tags]] rules").count(), 1);
}
