//! A pipeline is answered as its commands would be one at a time, whichever way the node takes.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::Server;

/// The first argument goes in place of `_`.
const COMMANDS: [&str; 8] = [
    "INCR _",
    "incr _",
    "INCRBY _ 1",
    "INCRBY _ 7",
    "GET _",
    "IDGEN.SEG _",
    "HINCRBY _ a 1",
    "IDGEN.DECODE _",
];

const CREATIONS: [&str; 4] = [
    "IDGEN.CREATE short STEP 10",
    "IDGEN.CREATE strict STRICT",
    "IDGEN.CREATE text FORMAT N{n}",
    "IDGEN.CREATE few MAX 3",
];

#[test]
fn commands_that_differ_only_in_their_first_argument_each_get_their_own_reply() {
    let usual = [
        "a",
        "a:a",
        "126025733",
        "9007199254740992",
        &"x".repeat(100),
    ]
    .map(String::from);
    let unusual = ["short", "strict", "text", "", "\x1f", &"x".repeat(129)].map(String::from);
    let servers = [Server::start(), Server::start()];
    let [mut pipelined, mut plain] = servers.each_ref().map(Server::client);
    for creation in CREATIONS {
        assert_eq!(pipelined.call(creation), plain.call(creation));
    }
    let mut rng = SmallRng::seed_from_u64(1);
    let mut requests = Vec::new();
    for _ in 0..80 {
        let command = COMMANDS.choose(&mut rng).unwrap();
        for _ in 0..*[1, 2, 20, 200].choose(&mut rng).unwrap() {
            let argument = match rng.random_range(0..40) {
                0 if command.to_uppercase() == "INCR _" => "few",
                1 => unusual.choose(&mut rng).unwrap(),
                _ => usual.choose(&mut rng).unwrap(),
            };
            let fill = |word| if word == "_" { argument } else { word };
            requests.push(Vec::from_iter(command.split(' ').map(fill)));
        }
    }
    let replies = pipelined.pipeline(requests.iter().map(Vec::as_slice));
    for (request, reply) in requests.iter().zip(replies) {
        assert_eq!(reply, plain.call(request.as_slice()), "{request:?}");
    }
    let count = |client: &mut testkit::Client| {
        let info = client.call("INFO stats").text().to_owned();
        let mut lines = info.lines();
        let line = lines.find(|line| line.starts_with("total_commands_processed"));
        line.unwrap().to_owned()
    };
    assert_eq!(count(&mut pipelined), count(&mut plain));
}
