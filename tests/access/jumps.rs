//! `max_jump`, which keeps one mistyped number from ending a tag.

use testkit::{Client, Idgen, Reply, Server};

fn eval(client: &mut Client, command: &str) -> Reply {
    let script = "return redis.call(ARGV[1], KEYS[1], ARGV[2])";
    let words: Vec<_> = command.split(' ').collect();
    client.call(["EVAL", script, "1", words[1], words[0], words[2]])
}

#[test]
fn by_default_one_mistyped_number_does_not_end_a_tag() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.call("INCR order").int(), 1);
    for command in [
        "SET order 9223372036854775807",
        "INCRBY order 1000000000001",
    ] {
        client
            .call(command)
            .fails("ERR", "max_jump of 1000000000000");
    }
    assert_eq!(client.call("INCR order").int(), 2);
    client.call("IDGEN.RAISE order 5000000000000").ok();
    assert_eq!(client.call("INCR order").int(), 5_000_000_000_001);
}

#[test]
fn every_way_to_set_or_add_is_bounded_and_changes_nothing() {
    let mut server = Idgen::new().flags("--max-jump 100").start();
    server.client().call("SET h:a 1000").ok();
    server.restart();
    let mut client = server.client();
    for command in [
        "INCRBY h:a 101",
        "HINCRBY h a 101",
        "INCREX h:a BYINT 101",
        "SET h:a 1101",
        "SET h:a 1101 XX",
        "SETEX h:a 5 1101",
        "HSET h a 1101",
        "MSET new 1 h:a 1101",
    ] {
        let reply = client.call(command);
        reply.fails("ERR", "max_jump of 100");
        reply.fails("ERR", "IDGEN.RAISE");
    }
    for command in ["SET h:a 1101", "INCRBY h:a 101"] {
        eval(&mut client, command).fails("ERR", "max_jump of 100");
        let replies = client.pipeline(["WATCH h:a", "MULTI", command, "EXEC"]);
        replies[3].fails("EXECABORT", "max_jump of 100");
    }
    assert_eq!(
        client.call("MGET h:a new").items(),
        [Reply::bulk(1000), Reply::Nil]
    );

    client.call("SET h:a 1100").ok();
    assert_eq!(client.call("INCRBY h:a 100").int(), 1200);
    eval(&mut client, "SET h:a 1300").ok();
    assert_eq!(eval(&mut client, "INCRBY h:a 100").int(), 1400);
    eval(&mut client, "IDGEN.RAISE h:a 9000").ok();
}

#[test]
fn a_new_tag_may_begin_anywhere() {
    let server = Idgen::new().flags("--max-jump 100").start();
    let mut client = server.client();
    let replies = client.pipeline(["INCRBY a 5000", "INCR a", "INCRBY a 5000", "SET b 5000"]);
    assert_eq!(replies[..2], [Reply::Int(5000), Reply::Int(5001)]);
    replies[2].fails("ERR", "max_jump");
    replies[3].ok();
    assert_eq!(eval(&mut client, "INCRBY c 5000").int(), 5000);
    eval(&mut client, "SET d 5000").ok();
}

#[test]
fn the_first_matching_rule_has_its_own_limit() {
    let config = "max_jump = 100
        [[tags]]\nmatch = 'small'\nmax_jump = 10
        [[tags]]\nmatch = '*l*'\nmax_jump = 1000";
    let server = Idgen::new().config(config).start();
    let mut client = server.client();
    for (tag, limit) in [("small", 10), ("large", 1000), ("other", 100)] {
        client.call(format!("SET {tag} 0")).ok();
        for command in ["SET", "INCRBY"] {
            let reply = client.call(format!("{command} {tag} {}", limit + 1));
            reply.fails("ERR", &format!("max_jump of {limit}"));
        }
        assert_eq!(client.call(format!("INCRBY {tag} {limit}")).int(), limit);
    }
}
