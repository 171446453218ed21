//! Scripts as transactions, on one node.

use crate::support::{Client, Idgen, Reply, Request, Server, assert_has, assert_lacks};

const DJANGO: &str = "local exists = redis.call('EXISTS', KEYS[1])
    if (exists == 1) then return redis.call('INCRBY', KEYS[1], ARGV[1]) else return false end";

/// `rest` is the number of keys, the keys and the arguments, with spaces between them.
pub fn eval(script: &str, rest: &str) -> Vec<String> {
    let words = ["EVAL", script].into_iter().chain(rest.split(' '));
    words.map(String::from).collect()
}

fn run(client: &mut Client, script: &str, rest: &str) -> Reply {
    client.call(&eval(script, rest)[..])
}

/// Runs one command inside a script, whose one key is the command's first argument.
fn inside(client: &mut Client, command: &str) -> Reply {
    let key = command.split(' ').nth(1).unwrap();
    let script = "return redis.call(unpack(ARGV))";
    run(client, script, &format!("1 {key} {command}"))
}

pub fn is_strict(client: &mut Client, tag: &str) -> bool {
    client.call(["IDGEN.INFO", tag]).field("strict").int() == 1
}

#[test]
fn a_script_goes_on_from_the_last_id_and_makes_the_tag_strict() {
    let mut server = Server::start();
    let mut client = server.client();
    assert_eq!(run(&mut client, DJANGO, "1 order 1"), Reply::Nil);
    assert_eq!(client.ids("INCR order", 3), [1, 2, 3]);
    assert_eq!(inside(&mut client, "GET order").text(), "3");
    assert!(!is_strict(&mut client, "order"));

    assert_eq!(run(&mut client, DJANGO, "1 order 10").int(), 13);
    assert!(is_strict(&mut client, "order"));
    assert_has(server.wait_for_log("is now STRICT"), "order");
    assert_eq!(client.call("INCR order").int(), 14);
    assert_eq!(run(&mut client, DJANGO, "1 order 1").int(), 15);
    server.crash_and_restart();
    assert_eq!(run(&mut server.client(), DJANGO, "1 order 1").int(), 16);
}

#[test]
fn a_tag_that_a_script_only_seeds_stays_buffered() {
    let server = Server::start();
    let mut client = server.client();
    let add = "return redis.call('exists',KEYS[1])<1 and redis.call('setex',KEYS[1],60,ARGV[1])";
    run(&mut client, add, "1 order 100").ok();
    assert_eq!(client.call("INCR order").int(), 101);
    assert_eq!(run(&mut client, add, "1 order 100"), Reply::Nil);
    assert_eq!(inside(&mut client, "SETNX order 5").int(), 0);
    assert_eq!(client.call("INCR order").int(), 102);
    assert!(!is_strict(&mut client, "order"));
    assert_lacks(server.log(), "STRICT");
}

#[test]
fn a_script_that_fails_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    client.call("SET old 5").ok();
    let moves = "redis.call('incr', KEYS[1]) redis.call('incr', KEYS[2])";
    for (ending, cause) in [
        ("error('oops')", "oops"),
        ("redis.call('set', KEYS[1], 2)", "could issue IDs twice"),
        ("redis.call('del', KEYS[1])", "DEL is refused"),
        ("redis.call('incrby', KEYS[1], -1)", "must not be negative"),
        (
            "redis.call('incr', 'other')",
            "'other', which is not in KEYS",
        ),
        ("redis.call('idgen.snow')", "not allowed from script"),
        ("redis.call('lpush', KEYS[1], 1)", "has no LPUSH"),
        ("while true do end", "ran too long"),
    ] {
        run(&mut client, &format!("{moves} {ending}"), "2 old new").fails("ERR", cause);
    }
    let caught = "redis.pcall('mset', KEYS[2], 9, KEYS[1], 1) return redis.call('exists', KEYS[2])";
    assert_eq!(run(&mut client, caught, "2 old new").int(), 0);
    assert_eq!(client.call("KEYS *").texts(), ["old"]);
    assert!(!is_strict(&mut client, "old"));
    assert_eq!(client.call("INCR old").int(), 6);
}

#[test]
fn the_rules_of_a_tag_hold_inside_a_script() {
    let server = Server::start();
    let mut client = server.client();
    client.call("IDGEN.CREATE capped START 5 MAX 10").ok();
    client.call("IDGEN.CREATE ticket SCRAMBLE 6").ok();
    client.call("IDGEN.CREATE invoice FORMAT N-{n}").ok();
    assert_eq!(inside(&mut client, "INCR capped").int(), 5);
    inside(&mut client, "SET capped 5").ok();
    inside(&mut client, "IDGEN.RAISE capped 2").ok();
    for (command, cause) in [
        ("SET capped 4", "may have reached 5"),
        ("SET capped 11", "above the MAX"),
        ("IDGEN.RAISE capped 11", "above the MAX"),
        ("INCRBY capped 6", "exhausted"),
        ("INCR ticket", "is scrambled"),
        ("GET ticket", "is scrambled"),
        ("SET invoice 9", "is formatted"),
        ("IDGEN.RAISE invoice 9", "is formatted"),
    ] {
        inside(&mut client, command).fails("ERR", cause);
    }
    assert_eq!(inside(&mut client, "EXISTS ticket").int(), 1);
    assert_eq!(inside(&mut client, "INCRBY capped 5").int(), 10);
}

#[test]
fn a_script_that_starts_again_when_a_key_has_no_expiry_fails_loudly() {
    let server = Server::start();
    let mut client = server.client();
    let script = "if redis.call('ttl', KEYS[1]) >= 0 then return redis.call('incr', KEYS[1]) end
        redis.call('setex', KEYS[1], 60, 1) return 1";
    assert_eq!(run(&mut client, script, "1 order").int(), 1);
    run(&mut client, script, "1 order").fails("ERR", "could issue IDs twice");
}

#[test]
fn a_script_creates_no_tag_that_a_draw_would_not() {
    let server = Idgen::new().config("auto_create = false").start();
    inside(&mut server.client(), "INCR order").fails("ERR", "unknown tag");
}

#[test]
fn on_a_site_a_script_only_reads() {
    let server = Idgen::new().flags("--site 1/2").start();
    let mut client = server.client();
    assert_eq!(client.ids("INCR order", 2), [1, 3]);
    assert_eq!(inside(&mut client, "GET order").text(), "3");
    for command in [
        "INCR order",
        "SET order 9",
        "SETNX new 1",
        "IDGEN.RAISE order 9",
    ] {
        inside(&mut client, command).fails("ERR", "on a site");
    }
    client.call("WATCH order").fails("ERR", "on a site");
    assert_eq!(client.call("INCR order").int(), 5);
}

#[test]
fn under_a_margin_no_key_seems_new() {
    let idgen = Idgen::new();
    idgen.start().stop();
    idgen.run("raise --ids 1000").success();
    let server = idgen.start();
    let mut client = server.client();
    let seed = "if not redis.call('get', KEYS[1]) then redis.call('set', KEYS[1], 1) return 1 end
        return redis.call('incr', KEYS[1])";
    assert_eq!(run(&mut client, seed, "1 a").int(), 1001);
    assert_eq!(run(&mut client, DJANGO, "1 b 1").int(), 1001);
    assert_eq!(inside(&mut client, "SETNX c 7").int(), 0);
    client.call("WATCH d").ok();
    assert_eq!(client.call("GET d").text(), "1000");
    assert_eq!(client.call("MSETNX e 1 f 1").int(), 0);
}

#[test]
fn a_pipeline_of_scripts_and_draws_takes_effect_in_order() {
    let server = Server::start();
    let mut client = server.client();
    client.call("SET order 0").ok();
    let draw = vec!["INCR".to_string(), "order".to_string()];
    let [same, other] =
        [DJANGO, "return redis.call('incr', KEYS[1])"].map(|s| eval(s, "1 order 1"));
    let mut requests = vec![&draw[..], &same, &draw, &draw];
    requests.extend([&same[..]; 5000]);
    requests.extend([&same[..], &other].repeat(1500));
    requests.push(&draw);
    let ids: Vec<_> = client.pipeline(&requests).iter().map(Reply::id).collect();
    assert!(ids.into_iter().eq(1..=requests.len() as u64));
}

#[test]
fn mset_sets_every_tag_or_none() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.ids("INCR a", 2), [1, 2]);
    client
        .call("MSET b 10 a 2")
        .fails("ERR", "could issue IDs twice");
    assert_eq!(client.call("MSETNX b 10 a 20").int(), 0);
    assert_eq!(client.call("EXISTS b").int(), 0);
    client.call("MSET b 10 a 3").ok();
    client
        .call("MSET b 10")
        .fails("ERR", "could issue IDs twice");
    assert_eq!(client.call("INCR a").int(), 4);
    assert_eq!(client.call("INCR b").int(), 11);
    assert!(!is_strict(&mut client, "a"));
}

/// The other client must get its IDs before the script at the end of the pipeline gets one.
#[test]
fn other_clients_are_served_between_runaway_scripts() {
    let server = Server::start();
    let (mut runaway, mut other) = (server.client(), server.client());
    other.call("IDGEN.CREATE strict STRICT").ok();
    let mut requests = vec![eval("while true do end", "0"); 200];
    requests.push(eval("return redis.call('incr', KEYS[1])", "1 strict"));
    let requests: Vec<_> = requests.iter().map(|words| words[..].encode()).collect();
    runaway.send([b"PING\r\n".to_vec(), requests.concat()].concat());
    runaway.read();
    assert_eq!(other.call("INCR strict").int(), 1);
    assert_eq!(inside(&mut other, "INCR strict").int(), 2);
    assert!(runaway.read().is_error());
}

#[test]
fn a_pipeline_cannot_hold_long_replies_without_bound() {
    let server = Server::start();
    let mut client = server.client();
    let script = "local text, all = ('x'):rep(16000), {} for i = 1, 60 do all[i] = text end
        redis.call('incr', KEYS[1]) return all";
    let request = eval(script, "1 order");
    let replies = client.pipeline([&request[..]; 30]);
    replies[29].fails("ERR", "send fewer at a time");
    let served = replies.iter().filter(|reply| !reply.is_error()).count();
    assert_eq!(client.call(&request[..]).items().len(), 60);
    assert_eq!(client.call("INCR order").id(), served as u64 + 2);
}

#[test]
fn a_script_that_starts_again_when_a_hash_is_absent_fails_loudly() {
    let server = Server::start();
    let mut client = server.client();
    let script = "if redis.call('exists', KEYS[1]) == 1 then
            return redis.call('hincrby', KEYS[1], 'order', 1)
        end
        redis.call('hset', KEYS[1], 'order', 1) return 1";
    assert_eq!(run(&mut client, script, "1 ids").int(), 1);
    run(&mut client, script, "1 ids").fails("ERR", "could issue IDs twice");
}

#[test]
fn a_script_that_needs_more_rows_than_its_keys_keeps_its_place_in_a_pipeline() {
    let server = Server::start();
    let mut client = server.client();
    // The field's name depends on the counter, so it is known only in the script's own turn.
    let with_field = "local id = redis.call('incr', KEYS[1])
        return id + redis.call('hincrby', KEYS[2], id, 1) - 1";
    let [wide, narrow] =
        [with_field, "return redis.call('incr', KEYS[1])"].map(|s| eval(s, "2 order seen"));
    let requests = [&wide[..], &narrow, &wide, &wide, &narrow].repeat(4);
    let ids: Vec<_> = client.pipeline(&requests).iter().map(Reply::id).collect();
    assert_eq!(ids, Vec::from_iter(1..=20));
    assert_eq!(client.call("KEYS seen:*").items().len(), 12);

    let too_wide = "for i = 1, 3 do
        local fields = {} for j = 1, 700 do fields[j] = i * 1000 + j end
        redis.call('hmget', KEYS[1], unpack(fields))
    end";
    run(&mut client, too_wide, "1 seen").fails("ERR", "at most 2048 tags");
}
