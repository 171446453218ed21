//! Every command, on both ports: by itself, in a script, and in both kinds of transaction.

use std::net::SocketAddr;

use testkit::{Client, Reply, Request, Server, eventually};

use super::Effect::*;
use super::{Case, Way, assert_complete, case, walk};
use crate::teams::{self, ADMIN, password};

/// Keywords are in lower case, since `TAG` and `KEY` are replaced.
#[rustfmt::skip]
const CASES: &[(&str, Case)] = &[
    ("incr", case(Draws, "incr TAG")),
    ("incrby", case(Draws, "incrby TAG 5")),
    ("incrby", case(Reads, "incrby TAG 0")),
    ("increx", case(Draws, "increx TAG byint 5")),
    ("hincrby", case(Draws, "hincrby KEY f 1")),
    ("idgen.seg", case(Draws, "idgen.seg TAG")),
    ("idgen.seg", case(Draws, "idgen.seg TAG 3")),
    ("idgen.seg", case(Draws, "idgen.seg TAG at NOW").on("FORMAT {yyyy}-{n}")),
    ("idgen.seg", case(Draws, "idgen.seg TAG key k").on("GAPLESS")),
    ("idgen.snow", case(Generates, "idgen.snow")),
    ("idgen.snow", case(Generates, "idgen.snow js 2")),
    ("idgen.uuid", case(Generates, "idgen.uuid")),
    ("idgen.uuid", case(Generates, "idgen.uuid v4 2")),
    ("idgen.decode", case(Nothing, "idgen.decode 1")),
    ("idgen.decode", case(Reads, "idgen.decode 123456 tag TAG").on("SCRAMBLE 6")),
    ("idgen.range", case(Nothing, "idgen.range NOW NOW")),

    ("set", case(Changes, "set TAG 5000")),
    ("set", case(Changes, "set TAG 5000 xx")),
    ("set", case(Creates, "set TAG 5000 nx")),
    ("setnx", case(Creates, "setnx TAG 5000")),
    ("setex", case(Changes, "setex TAG 9 5000")),
    ("psetex", case(Changes, "psetex TAG 9 5000")),
    ("mset", case(Changes, "mset TAG 5000")),
    ("msetnx", case(Creates, "msetnx TAG 5000")),
    ("hset", case(Changes, "hset KEY f 5000")),
    ("hsetnx", case(Creates, "hsetnx KEY f 5000")),
    ("idgen.create", case(Creates, "idgen.create TAG")),
    ("idgen.alter", case(Changes, "idgen.alter TAG step 7")),
    ("idgen.raise", case(Changes, "idgen.raise TAG 5000")),
    ("idgen.raise", case(Changes, "idgen.raise TAG 5000 at NOW").on("FORMAT {yyyy}-{n}")),
    ("watch", case(Watches, "watch TAG")),

    ("get", case(Reads, "get TAG")),
    ("getex", case(Reads, "getex TAG")),
    ("mget", case(Reads, "mget TAG TAG")),
    ("exists", case(Reads, "exists TAG")),
    ("type", case(Reads, "type TAG")),
    ("ttl", case(Reads, "ttl TAG")),
    ("pttl", case(Reads, "pttl TAG")),
    ("hget", case(Reads, "hget KEY f")),
    ("hmget", case(Reads, "hmget KEY f")),
    ("hexists", case(Reads, "hexists KEY f")),
    ("idgen.info", case(Reads, "idgen.info TAG")),
    ("idgen.info", case(Reads, "idgen.info TAG at NOW").on("FORMAT {yyyy}-{n}")),
    ("scan", case(Nothing, "scan 0 match other:* count 5000")),
    ("keys", case(Nothing, "keys other:*")),
    ("keys", case(Nothing, "keys other:busy")),
    ("dbsize", case(Nothing, "dbsize")),

    ("eval", case(Draws, "eval return(redis.call('incr',ARGV[1])) 1 TAG TAG")),
    ("eval_ro", case(Reads, "eval_ro return(redis.call('get',ARGV[1])) 1 TAG TAG")),
    ("evalsha", case(Draws, "evalsha SHA 1 TAG incr TAG")),
    ("evalsha_ro", case(Reads, "evalsha_ro SHA 1 TAG get TAG")),
    ("script|load", case(Nothing, "script load return(1)")),
    ("script|exists", case(Nothing, "script exists SHA")),
    ("script|flush", case(Administers, "script flush")),
    ("script|help", case(Nothing, "script help")),

    ("expire", case(Nothing, "expire TAG 9")),
    ("pexpire", case(Nothing, "pexpire TAG 9")),
    ("expireat", case(Nothing, "expireat TAG 9")),
    ("pexpireat", case(Nothing, "pexpireat TAG 9")),
    ("persist", case(Nothing, "persist TAG")),
    ("del", case(Nothing, "del TAG")),
    ("unlink", case(Nothing, "unlink TAG")),
    ("decr", case(Nothing, "decr TAG")),
    ("decrby", case(Nothing, "decrby TAG -5")),
    ("getset", case(Nothing, "getset TAG 5000")),
    ("getdel", case(Nothing, "getdel TAG")),
    ("rename", case(Nothing, "rename TAG KEY")),
    ("flushdb", case(Nothing, "flushdb")),
    ("flushall", case(Nothing, "flushall")),

    ("multi", case(Nothing, "multi")),
    ("exec", case(Nothing, "exec")),
    ("discard", case(Nothing, "discard")),
    ("unwatch", case(Nothing, "unwatch")),
    ("ping", case(Nothing, "ping")),
    ("echo", case(Nothing, "echo a")),
    ("hello", case(Nothing, "hello 3")),
    ("auth", case(Nothing, "auth wrong")),
    ("acl|whoami", case(Nothing, "acl whoami")),
    ("acl|help", case(Nothing, "acl help")),
    ("select", case(Nothing, "select 0")),
    ("reset", case(Nothing, "reset")),
    ("quit", case(Nothing, "quit")),
    ("client|id", case(Nothing, "client id")),
    ("client|setname", case(Nothing, "client setname a")),
    ("client|getname", case(Nothing, "client getname")),
    ("client|setinfo", case(Nothing, "client setinfo lib-name a")),
    ("client|info", case(Nothing, "client info")),
    ("client|list", case(Nothing, "client list")),
    ("client|kill", case(Administers, "client kill user default")),
    ("client|tracking", case(Nothing, "client tracking on")),
    ("client|caching", case(Nothing, "client caching yes")),
    ("client|help", case(Nothing, "client help")),
    ("idgen.layouts", case(Nothing, "idgen.layouts")),
    ("idgen.nodes", case(Nothing, "idgen.nodes")),
    ("info", case(Nothing, "info")),
    ("time", case(Nothing, "time")),
    ("role", case(Nothing, "role")),
    ("config|get", case(Nothing, "config get *")),
    ("config|help", case(Nothing, "config help")),
    ("command|count", case(Nothing, "command count")),
    ("command|info", case(Nothing, "command info get")),
    ("command|docs", case(Nothing, "command docs get")),
    ("command|getkeys", case(Nothing, "command getkeys get TAG")),
    ("command|help", case(Nothing, "command help")),
    ("cluster|slots", case(Nothing, "cluster slots")),
    ("cluster|shards", case(Nothing, "cluster shards")),
    ("cluster|nodes", case(Nothing, "cluster nodes")),
    ("cluster|info", case(Nothing, "cluster info")),
    ("cluster|myid", case(Nothing, "cluster myid")),
    ("cluster|keyslot", case(Nothing, "cluster keyslot TAG")),
    ("cluster|help", case(Nothing, "cluster help")),
    ("readonly", case(Nothing, "readonly")),
    ("readwrite", case(Nothing, "readwrite")),
];

/// Runs its arguments as a command.
const SCRIPT: &str = "return(redis.call(unpack(ARGV)))";

/// A cluster takes only requests whose keys have the same text in braces.
const SLOT: &str = "{a}";

/// The names in an answer to `COMMAND`. One that has subcommands is listed as those.
fn names_in(commands: &Reply) -> Vec<String> {
    let mut names = Vec::new();
    for command in commands.items() {
        match &command.items()[9] {
            subcommands if subcommands.items().is_empty() => names.push(command.items()[0].text()),
            subcommands => names.extend(names_in(subcommands)),
        }
    }
    names
}

fn walk_port(server: &Server, address: SocketAddr) {
    let mut admin = Client::connect(address).unwrap();
    admin.call(["AUTH", ADMIN]).ok();
    assert_complete(names_in(&admin.call("COMMAND")), CASES);
    let sha = admin.call(["SCRIPT", "LOAD", SCRIPT]).text();

    let send = |user: Option<&str>, requests: &[&str]| {
        let login = user.map(|user| format!("AUTH {user} {}", password(user)));
        let requests = login.as_deref().into_iter().chain(requests.iter().copied());
        let requests = requests
            .chain(["QUIT"])
            .map(|words| words.replace("SHA", &sha));
        let mut client = Client::connect(address).unwrap();
        client.send(
            requests
                .flat_map(|words| words.encode())
                .collect::<Vec<_>>(),
        );
        client.rest()
    };
    let watch = format!("WATCH billing:{SLOT}watched");
    let alone = |user: Option<&str>, request: &str| send(user, &[request]);
    let queued = |user: Option<&str>, request: &str| send(user, &["MULTI", request, "EXEC"]);
    let watched =
        |user: Option<&str>, request: &str| send(user, &[&watch, "MULTI", request, "EXEC"]);
    let scripted = |user: Option<&str>, request: &str| {
        let keys: Vec<_> = request
            .split(' ')
            .filter(|word| word.contains(SLOT))
            .collect();
        let (count, keys) = (keys.len(), keys.join(" "));
        send(user, &[&format!("EVAL {SCRIPT} {count} {keys} {request}")])
    };
    let way = |name, takes_all, send| Way {
        name,
        takes_all,
        send,
    };
    let ways = [
        way("alone", true, &alone),
        way("in MULTI", false, &queued),
        way("after WATCH", false, &watched),
        way("in a script", false, &scripted),
    ];
    walk(server, CASES, &ways, SLOT);
}

#[test]
fn no_command_on_the_ordinary_port_passes_a_users_tags_or_rights() {
    let server = teams::settings().start();
    walk_port(&server, server.address());
}

#[test]
fn no_command_on_the_cluster_port_passes_a_users_tags_or_rights() {
    let server = teams::settings().flags("--cluster 127.0.0.1:0").start();
    let address = server.logged_address("serving cluster clients");
    let mut admin = Client::connect(address).unwrap();
    admin.call(["AUTH", ADMIN]).ok();
    eventually("the node serves its slots", || {
        !admin.call("GET a").is_error()
    });
    walk_port(&server, address);
}
