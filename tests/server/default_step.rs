//! The step of a tag that was given none.

use crate::support::{Idgen, Server, assert_distinct};

#[test]
fn the_default_step_is_at_most_a_thousandth_of_the_range() {
    let rules = "[[tags]]\nmatch = 'small'\nmax = 9999\n\
                 [[tags]]\nmatch = 'stepped'\nmax = 9999\nstep = 500";
    let mut server = Idgen::new().config(rules).start();
    let cases = [
        ("wide", "", 1000),
        ("capped", "MAX 9999", 9),
        ("tiny", "MAX 5", 1),
        ("late", "START 990001 MAX 1000000", 10),
        ("padded", "FORMAT {n:3}", 1),
        ("longer", "FORMAT {n:5}", 99),
        ("both", "FORMAT {n:6} MAX 20000", 20),
        ("widest", "FORMAT {n:19}", 1000),
        ("unpadded", "FORMAT {n}", 1000),
        ("outgrown", "FORMAT {n:3} START 5000", 1000),
        ("scrambled", "SCRAMBLE 6", 900),
        ("given", "MAX 9999 STEP 1000", 1000),
    ];
    let create = |(tag, options, _)| format!("IDGEN.CREATE {tag} {options}").trim().to_owned();
    server.client().pipeline(cases.map(create));
    server.client().pipeline(["INCR small", "INCR stepped"]);
    server.restart();
    let mut client = server.client();
    let steps = cases.map(|(tag, _, step)| (tag, step));
    for (tag, step) in steps.into_iter().chain([("small", 9), ("stepped", 500)]) {
        let info = client.call(["IDGEN.INFO", tag]);
        assert_eq!(info.field("base_step").id(), step, "{tag}");
    }
    for case in cases {
        client.call(create(case)).ok();
    }
}

/// idgen 0.1.0 stored a step of 1000 for every tag that was given none.
#[test]
fn an_existing_tag_keeps_its_step_and_its_creation_can_be_repeated() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE a MAX 9999 STEP 1000").ok();
    client.call("IDGEN.CREATE a MAX 9999").ok();
    client
        .call("IDGEN.CREATE a MAX 9999 STEP 9")
        .fails("ERR", "STEP 1000");
    client.call("IDGEN.ALTER a MAX 99999").ok();
    assert_eq!(client.call("IDGEN.INFO a").field("base_step").id(), 1000);
}

#[test]
fn three_digits_are_enough_for_two_nodes_and_a_crash() {
    let idgen = Idgen::new();
    let mut nodes = [idgen.start(), idgen.start()];
    nodes[0].client().call("IDGEN.CREATE a FORMAT {n:3}").ok();
    let draw = |node: &Server| node.client().call("IDGEN.SEG a").text();
    let mut ids = vec![draw(&nodes[0]), draw(&nodes[1])];
    nodes[0].crash_and_restart();
    ids.push(draw(&nodes[0]));
    assert!(ids.iter().all(|id| id.starts_with("00")), "{ids:?}");
}

#[test]
fn four_digits_on_three_nodes_outlast_sixty_restarts() {
    let idgen = Idgen::new();
    let mut nodes = [(); 3].map(|()| idgen.start());
    nodes[0].client().call("IDGEN.CREATE a MAX 9999").ok();
    let mut ids = Vec::new();
    for restart in 0..60 {
        ids.extend(nodes.iter().map(|node| node.client().call("INCR a").id()));
        if restart % 4 == 0 {
            nodes[restart % 3].crash_and_restart();
        } else {
            nodes[restart % 3].restart();
        }
    }
    assert_distinct(&ids);
    let reserved = nodes[0].client().call("IDGEN.INFO a").field("max_id").id();
    println!("{reserved} reserved for {} IDs", ids.len());
    assert!(reserved < 2000, "{reserved} of 9999 are reserved");
}
