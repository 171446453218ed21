//! What the cluster port answers, on two nodes that share an SQLite file.

use std::process::Command;

use super::nodes::{Node, agreed_map};
use crate::support::{Client, Idgen, Outcome, Port, Redis, Reply, assert_has, assert_lacks};

/// Two nodes that have shared the slots.
struct Pair {
    nodes: Vec<Node>,
    map: Reply,
}

impl Pair {
    fn start(idgen: Idgen) -> Self {
        let idgen = idgen.flags("--store sqlite://ids.db");
        idgen.run("init").success();
        let nodes = Node::start_many(&idgen, 2);
        let map = agreed_map(&nodes);
        Self { nodes, map }
    }

    fn slot(&self, key: &str) -> i64 {
        let mut client = self.nodes[0].client();
        client.call(["CLUSTER", "KEYSLOT", key]).int()
    }

    /// A key that begins with `prefix`, and that the map shows on this node.
    fn key_on(&self, node: usize, prefix: &str) -> String {
        let is_there = |key: &String| {
            let (slot, mut ranges) = (self.slot(key), self.map.items().iter());
            let range = ranges.find(|range| slot <= range.items()[1].int()).unwrap();
            range.items()[2].items()[1].int() == i64::from(self.nodes[node].port.number())
        };
        let mut keys = (0..).map(|number| format!("{prefix}{number}"));
        keys.find(is_there).unwrap()
    }

    fn moved(&self, key: &str, node: usize) -> String {
        let address = self.nodes[node].port.address();
        format!("MOVED {} {address}", self.slot(key))
    }
}

#[test]
fn the_cluster_port_answers_as_a_redis_cluster_does() {
    let pair = Pair::start(Idgen::new());
    lists_each_tag_on_one_node(&pair);
    redirects_by_each_commands_keys(&pair);
    keeps_a_transaction_in_one_slot(&pair);
    describes_itself(&pair);
    finds_keys_and_slots_as_redis_does(&mut pair.nodes[0].client());
    leaves_the_ordinary_port_alone(&pair);
}

fn lists_each_tag_on_one_node(pair: &Pair) {
    let mut tags: Vec<_> = (0..50).map(|number| format!("listed{number}")).collect();
    let mut ordinary = pair.nodes[0].server.client();
    ordinary.pipeline(tags.iter().map(|tag| format!("INCR {tag}")));
    let mut listed = Vec::new();
    for node in &pair.nodes {
        let mut client = node.client();
        let own = client.call("KEYS *").texts();
        assert_eq!(client.call("DBSIZE").int(), own.len() as i64);
        let (mut scanned, mut cursor) = (Vec::new(), None);
        while cursor != Some(0) {
            let page = client.call(format!("SCAN {} COUNT 7", cursor.unwrap_or(0)));
            scanned.extend(page.items()[1].texts());
            cursor = Some(page.items()[0].id());
        }
        assert_eq!(scanned, own);
        for tag in own {
            assert_eq!(client.call(["EXISTS", &tag]).int(), 1);
            listed.push(tag);
        }
    }
    tags.sort();
    listed.sort();
    assert_eq!(listed, tags);
    assert_eq!(ordinary.call("DBSIZE").int(), 50);
}

fn redirects_by_each_commands_keys(pair: &Pair) {
    let (here, there) = (pair.key_on(0, "a"), pair.key_on(1, "a"));
    let mut client = pair.nodes[0].client();
    let commands = "INCR K; INCRBY K 2; IDGEN.SEG K 2; GET K; SET K 9; HINCRBY K f 1; WATCH K; \
                    MGET K {K}2; MSET K 20 {K}2 20; EVAL return(1) 1 K other; IDGEN.INFO K; \
                    IDGEN.DECODE 1 TAG K";
    for command in commands.split("; ") {
        let reply = client.call(
            command
                .replace(" K", " {K}")
                .replace("{K}", &format!("{{{there}}}")),
        );
        assert_eq!(reply.error(), pair.moved(&there, 1), "{command}");
    }
    for command in ["IDGEN.SNOW", "IDGEN.UUID", "EVAL return(1) 0 other"] {
        assert!(!client.call(command).is_error(), "{command}");
    }

    let mixed = [&here, &there, &there, &here].map(|tag| format!("INCR {tag}"));
    let replies = client.pipeline(mixed);
    assert_eq!([replies[0].id(), replies[3].id()], [1, 2]);
    assert_eq!(replies[1].error(), pair.moved(&there, 1));
    assert_eq!(replies[2], replies[1]);

    for command in ["MGET A B", "MSET A 7 B 7", "EVAL return(1) 2 A B"] {
        let command = command.replace(" A", &format!(" {here}"));
        client.call(command).fails("CROSSSLOT", "same slot");
    }
    let both = client.call(format!("MGET {here} {{{here}}}:other"));
    assert_eq!(both.items()[0].id(), 2);
}

fn keeps_a_transaction_in_one_slot(pair: &Pair) {
    let (here, there) = (pair.key_on(0, "b"), pair.key_on(1, "b"));
    let mut client = pair.nodes[0].client();
    let mut transact = |tags: &[&str]| {
        client.call("MULTI").ok();
        let mut replies = client.pipeline(tags.iter().map(|tag| format!("INCR {tag}")));
        (replies.pop().unwrap(), client.call("EXEC"))
    };
    let (last, exec) = transact(&[&there]);
    assert_eq!(last.error(), pair.moved(&there, 1));
    exec.fails("EXECABORT", "previous errors");
    let (last, exec) = transact(&[&here, &pair.key_on(0, "c")]);
    last.fails("CROSSSLOT", "same slot");
    exec.fails("EXECABORT", "previous errors");
    let (_, exec) = transact(&[&here, &format!("{{{here}}}2"), &here]);
    assert_eq!(exec.ids(), [1, 1, 2]);
}

fn describes_itself(pair: &Pair) {
    let mut client = pair.nodes[0].client();
    assert_eq!(client.info("redis_mode"), "cluster");
    assert_eq!(client.info("cluster_enabled"), "1");
    client.call("READONLY").ok();
    assert_has(client.call("CLUSTER INFO").text(), "cluster_size:2\r\n");
    let (id, address) = (
        client.call("CLUSTER MYID").text(),
        pair.nodes[0].port.address(),
    );
    let own_line = format!("{id} {address}@0 myself,master ");
    assert_has(client.call("CLUSTER NODES").text(), &own_line);

    assert_eq!(client.call("HELLO 3").field("mode").text(), "cluster");
    let mut from_shards = Vec::new();
    for shard in client.call("CLUSTER SHARDS").items() {
        let id = shard.field("nodes").items()[0].field("id");
        for bounds in shard.field("slots").items().chunks(2) {
            from_shards.push((bounds[0].int(), bounds[1].int(), id.text()));
        }
    }
    from_shards.sort();
    let ranges = pair.map.items().iter().map(Reply::items);
    let from_slots = ranges.map(|it| (it[0].int(), it[1].int(), it[2].items()[2].text()));
    assert_eq!(from_shards, from_slots.collect::<Vec<_>>());

    let mut check = Command::new("redis-cli");
    check.args(["--cluster", "check", &address.to_string()]);
    let verdict = Outcome::of(&mut check, "").success();
    assert_has(&verdict, "All nodes agree about slots configuration");
    assert_has(&verdict, "All 16384 slots covered");
}

fn finds_keys_and_slots_as_redis_does(client: &mut Client) {
    let bus = Port::reserve();
    let redis = Redis::with(&format!(
        "--cluster-enabled yes --cluster-port {}",
        bus.number()
    ));
    let mut redis = redis.client();
    let odd = [
        "", "{", "}", "{}", "{}a", "a{b}c", "{a}{b}", "{{a}}", "a}{b", "a{}{b}", "订单",
    ];
    let long = (1..=128).map(|length| "order:2027-".repeat(12)[..length].to_owned());
    for key in odd.map(String::from).into_iter().chain(long) {
        let request = ["CLUSTER", "KEYSLOT", &key];
        assert_eq!(client.call(request), redis.call(request), "{key:?}");
    }
    let requests = "INCR a; MSET a 1 b 2; MGET a b; HGET a b; EVAL x 2 a b c; EVALSHA x 0 a; \
                    PING a; NONSENSE a; GET a b";
    for request in requests.split("; ") {
        let request = format!("COMMAND GETKEYS {request}");
        assert_eq!(client.call(&request), redis.call(&request), "{request}");
    }
}

fn leaves_the_ordinary_port_alone(pair: &Pair) {
    let mut client = pair.nodes[0].server.client();
    assert_eq!(client.info("redis_mode"), "standalone");
    for command in ["CLUSTER SLOTS", "CLUSTER NODES", "READONLY"] {
        client
            .call(command)
            .fails("ERR", "cluster support disabled");
    }
    assert_eq!(client.call(["INCR", &pair.key_on(1, "d")]).id(), 1);
}

#[test]
fn the_advertised_address_is_shown_only_to_those_who_have_logged_in() {
    let flags = "--password secret --advertise Node1.example:7000";
    let nodes = Node::start_many(&Idgen::new().flags(flags), 1);
    let mut client = nodes[0].client();
    for command in ["CLUSTER SLOTS", "INCR order", "MGET a b"] {
        client.call(command).fails("NOAUTH", "required");
    }
    client.call("AUTH secret").ok();
    assert_eq!(client.call("INCR order").id(), 1);
    let text = client.call("CLUSTER NODES").text();
    assert_has(
        &text,
        " node1.example:7000@0 myself,master - 0 0 0 connected 0-16383\n",
    );
    assert_lacks(&text, "127.0.0.1");
}

#[test]
fn a_users_rights_hold_on_the_cluster_port() {
    let idgen = Idgen::new();
    idgen.write("billing", "theirs");
    let user = "[users.billing]\npassword_file = 'billing'\ntags = ['billing:*']\n\
                rights = ['draw', 'create']";
    let nodes = Node::start_many(&idgen.config(user).flags("--password shared"), 1);
    let mut client = nodes[0].client();
    client.call("AUTH shared").ok();
    assert_eq!(client.call("INCR order").id(), 1);

    client.call("AUTH billing theirs").ok();
    assert_eq!(client.call("INCR billing:a").id(), 1);
    for command in ["INCR order", "GET order", "IDGEN.RAISE billing:a 5000"] {
        client.call(command).fails("NOPERM", "billing");
    }
    assert_eq!(client.call("KEYS *").texts(), ["billing:a"]);
    assert_eq!(client.call("DBSIZE").int(), 1);
}

#[test]
fn an_address_that_clients_cannot_use_is_refused() {
    for (flags, remedy) in [
        ("--cluster 0.0.0.0:0", "with --advertise"),
        ("--cluster unix:socket", "--cluster is HOST:PORT"),
        ("--advertise node1:7379", "add --cluster"),
        ("--cluster 127.0.0.1:0 --advertise node1", "HOST:PORT"),
        ("--cluster 127.0.0.1:0 --advertise 0.0.0.0:1", "own host"),
        (
            "--cluster 0.0.0.0:0 --advertise node1:1 --store sqlite://a",
            "needs a password",
        ),
    ] {
        assert_has(Idgen::new().flags(flags).refusal(), remedy);
    }
}
