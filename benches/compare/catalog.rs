//! Every scenario and its goal. A load is 50 connections by 128 commands unless it says otherwise.

use crate::figure::Figure::*;
use crate::figure::{KIB, MIB, MS};
use crate::load::Load;
use crate::load::Reply::{self, Array, Echo, Exactly, Id, Kind, TextId};
use crate::scenario::Goal::*;
use crate::scenario::{Scenario, row};
use crate::server::Setup::*;
use crate::server::{Program, Store};
use crate::work::{Client, Sql, Watch, Work};

const MILLION: usize = 1_000_000;
const OK: Reply = Exactly("+OK\r\n");
const NIL: Reply = Exactly("$-1\r\n");
const INTEGER: Reply = Kind(b':');
const BULK: Reply = Kind(b'$');
const LIST: Reply = Kind(b'*');
const BUFFERED: &str = "IDGEN.CREATE order";
const STRICT: &str = "IDGEN.CREATE order STRICT";
const GAPLESS: &str = "IDGEN.CREATE order GAPLESS";
const FORMATTED: &str = "IDGEN.CREATE order FORMAT INV-{yyyy}{MM}{dd}-{n:6}";
const SCRAMBLED: &str = "IDGEN.CREATE order SCRAMBLE 12";
/// What django-redis runs for `incr`, and the call of it by its SHA-1.
const DJANGO_SCRIPT: &str = "local exists = redis.call('EXISTS', KEYS[1]) \
    if exists == 1 then return redis.call('INCRBY', KEYS[1], ARGV[1]) else return false end";
const DJANGO_INCR: &str = "EVALSHA ab1b7b2af2b76308f3095caf24abf12bddaa004c 1 order 1";

pub fn groups() -> Vec<(&'static str, Vec<Scenario>)> {
    vec![
        ("Headline", headline()),
        ("Kinds of ID", kinds()),
        ("Pipelines", pipelines()),
        ("HTTP API", http_api()),
        ("Scale", scale()),
        ("Latency", latency()),
        ("Stores", stores()),
        ("Gapless tags", gapless()),
        ("Overload", overload()),
        ("Operating", operating()),
        ("Clients", clients()),
        ("Other commands", other_commands()),
    ]
}

fn incr() -> Load {
    Load::of("INCR order", Id)
}

fn incr_over(tags: usize) -> Load {
    Load::of("INCR tag:{n}", Id).over(tags)
}

/// For what has no goal.
fn brief(name: &'static str, load: Load) -> Scenario {
    row(name, load).length(0.25)
}

#[rustfmt::skip]
fn headline() -> Vec<Scenario> {
    vec![
        row("INCR, 50 x 1", incr().at(50, 1)).peers().times(1.05),
        row("INCR, 50 x 1, peers with appendfsync always", incr().at(50, 1)).peers().with(Durable).times(2.0),
        row("INCR, 50 x 16", incr().at(50, 16)).peers().times(2.0),
        row("INCR, 50 x 128", incr()).peers().times(6.0),
        row("INCR, 8 x 1024", incr().at(8, 1024)).peers().times(25.0),
        row("INCR, 50 x 128, 1,000 random tags", incr_over(1000)).peers().times(4.0),
        row("INCR, 8 x 1024, 1,000 random tags", incr_over(1000).at(8, 1024)).peers().times(7.0),
        row("IDGEN.SNOW, 50 x 128", Load::of("IDGEN.SNOW", TextId)).goal(Rate, AtLeast(0.97 * 4_096_000.0)),
    ]
}

#[rustfmt::skip]
fn kinds() -> Vec<Scenario> {
    let against_incr = |name, load| row(name, load).peers_on("INCR", incr());
    let prepared = |name, tag, reply| row(name, Load::of("IDGEN.SEG order", reply)).with(Prepared(tag));
    let counted = |name, command, reply| brief(name, Load::of(command, reply).at(50, 1));
    vec![
        against_incr("IDGEN.UUID", Load::of("IDGEN.UUID", TextId)).times(3.0),
        against_incr("IDGEN.UUID V4", Load::of("IDGEN.UUID V4", BULK)).times(3.0),
        prepared("formatted", FORMATTED, BULK).peers_on("INCR", incr()).times(6.0),
        brief("formatted, with AT", Load::of("IDGEN.SEG order AT 2026-12-31", BULK)).with(Prepared(FORMATTED)),
        prepared("scrambled", SCRAMBLED, INTEGER).peers_on("INCR", incr()).times(3.0),
        against_incr("IDGEN.DECODE", Load::of("IDGEN.DECODE 13227157{n}4096", LIST).over(1000)).times(1.5),
        against_incr("IDGEN.SEG order 1000", Load::of("IDGEN.SEG order 1000", Array(1000, &Id))).peers_on("INCR 8 x 1024", incr().at(8, 1024)).times(20.0),
        brief("IDGEN.SEG", Load::of("IDGEN.SEG order", Id)),
        brief("IDGEN.SEG, 50 x 1", Load::of("IDGEN.SEG order", Id).at(50, 1)),
        brief("IDGEN.SNOW, 50 x 1", Load::of("IDGEN.SNOW", TextId).at(50, 1)),
        brief("IDGEN.UUID, 50 x 1", Load::of("IDGEN.UUID", TextId).at(50, 1)),
        brief("IDGEN.SNOW js at 20,000/s, 50 x 1", Load::of("IDGEN.SNOW js", INTEGER).at(50, 1).paced(20_000)).goal(P99, Shown),
        counted("IDGEN.SEG order 1000, 50 x 1", "IDGEN.SEG order 1000", Array(1000, &Id)),
        counted("IDGEN.SNOW 1000, 50 x 1", "IDGEN.SNOW 1000", Array(1000, &TextId)),
        counted("IDGEN.UUID 1000, 50 x 1", "IDGEN.UUID 1000", Array(1000, &TextId)),
        counted("formatted, 1000 at a time, 50 x 1", "IDGEN.SEG order 1000", Array(1000, &BULK)).with(Prepared(FORMATTED)),
        counted("scrambled, 1000 at a time, 50 x 1", "IDGEN.SEG order 1000", Array(1000, &INTEGER)).with(Prepared(SCRAMBLED)),
    ]
}

#[rustfmt::skip]
fn pipelines() -> Vec<Scenario> {
    let incrby = || Load::of("INCRBY order 1", Id);
    let django = Load::of(DJANGO_INCR, Id).after(&[&["SCRIPT", "LOAD", DJANGO_SCRIPT], &["SET", "order", "0"]]);
    let mixed = incr().then("INCRBY user 5", Id).then("GET order", BULK).then("INCR item", Id).then("PING", Exactly("+PONG\r\n"));
    let kinds = incr().then("IDGEN.SNOW", TextId).then("IDGEN.UUID", TextId).then("IDGEN.SEG user", Id);
    vec![
        row("INCRBY order 1", incrby()).peers().times(6.0),
        row("INCRBY order 1 in MULTI", incrby().multi()).peers().times(3.0),
        row("INCR alternating with SET NX", incr().then("SET order 0 NX", NIL)).peers().times(3.0),
        row("HINCRBY ids order 1", Load::of("HINCRBY ids order 1", Id)).peers().times(5.0),
        row("EVALSHA of django-redis's script, peers with appendfsync always", django).peers().with(Durable).times(2.0),
        brief("INCR in MULTI, 50 x 1", incr().multi().at(50, 1)).peers(),
        brief("INCR in RESP3", incr().resp3()).peers(),
        brief("INCR on two tags in turn", incr().then("INCR user", Id)).peers(),
        row("INCR, INCRBY, GET and PING mixed", mixed).peers().times(4.0),
        brief("INCR, SNOW, UUID and SEG mixed", kinds.clone()),
        brief("INCR, SNOW, UUID and SEG mixed, in MULTI and RESP3", kinds.multi().resp3()),
        brief("IDGEN.DECODE in RESP3", Load::of("IDGEN.DECODE 13227157{n}4096", Kind(b'%')).over(1000).resp3()),
    ]
}

#[rustfmt::skip]
fn http_api() -> Vec<Scenario> {
    let leaf = || Load::http("GET /api/segment/get/order", 1);
    let against_bare = |name, load| row(name, load).with(Api).versus("bare hyper", Program::BareHttp, Plain, leaf());
    vec![
        against_bare("Leaf's route, 50 x 1", leaf()).times(0.85),
        against_bare("one ID as JSON, 50 x 1", Load::http("POST /v1/tags/order/ids", 1)),
        row("1,000 IDs as JSON, 50 x 1", Load::http("POST /v1/tags/order/ids?count=1000", 1000)).with(Api).goal(Rate, AtLeast(30_000_000.0)),
    ]
}

#[rustfmt::skip]
fn scale() -> Vec<Scenario> {
    let two_threads = |name, load| brief(name, load).with(TwoThreads).versus_itself("one thread", Plain);
    vec![
        brief("1 connection x 1", incr().at(1, 1)).peers(),
        brief("1 connection x 128", incr().at(1, 128)).peers(),
        row("1,000 connections x 1", incr().at(1000, 1)).peers().times(1.05),
        row("10,000 connections x 1", incr().at(10_000, 1)).peers().rounds(1),
        row("10,000 connections x 16", incr().at(10_000, 16)).peers().rounds(1),
        brief("10 tags", incr_over(10)).peers(),
        row("100,000 tags", incr_over(100_000)).peers().times(3.0),
        row("1,000,000 tags", incr_over(MILLION)).peers().times(2.5).goal(MemoryPerTag, Under(128.0)),
        row("new tags, 1 x 1024", Work::NewTags(30_000, 1024)).goal(Rate, AtLeast(50_000.0)),
        two_threads("two threads, 50 x 1", incr().at(50, 1)),
        two_threads("two threads, 50 x 128", incr()),
        row("idle", Work::Idle(1)).peers().rounds(1).goal(Memory, Under(20.0 * MIB)),
        row("9,000 idle connections", Work::Idle(9000)).peers().rounds(1).goal(MemoryPerConnection, Under(10.0 * KIB)),
        row("start to first ID, after kill -9 with 1,000,000 tags", Work::Start(MILLION)).goal(Time, Under(200.0 * MS)),
    ]
}

#[rustfmt::skip]
fn latency() -> Vec<Scenario> {
    let echo = |name, count| row(name, incr().at(count, 1)).versus("echo", Program::Echo, Plain, Load::of("INCR order", Echo).at(count, 1));
    let bulk = Load::of("IDGEN.SEG bulk 100000", Array(100_000, &Id)).at(1, 1);
    vec![
        echo("1 x 1, against a bare echo server", 1),
        echo("50 x 1, against a bare echo server", 50),
        row("INCR at 50,000/s", steady()).peers().length(12.0).goal(P999, AtMostTimes(1.0)),
        row("INCR at 5,000/s, beside a client that fetches 100,000 at a time", Work::Beside(incr().at(10, 1).paced(5000), bulk)).length(2.0).goal(P99, Under(2.0 * MS)),
    ]
}

fn steady() -> Load {
    incr().at(50, 1).paced(50_000)
}

#[rustfmt::skip]
fn stores() -> Vec<Scenario> {
    let on = |name, store| row(name, incr()).with(On(store, BUFFERED)).versus_itself("on SQLite", Plain);
    let prompt = On(Store::Postgres, BUFFERED);
    vec![
        on("INCR on PostgreSQL", Store::Postgres).times(0.95),
        on("INCR on MariaDB", Store::Mariadb).times(0.95),
        // "Unmoved" allows for the noise of a p99.9; one wait for the store would multiply it by
        // 100.
        row("INCR at 50,000/s, with a store that takes 50 ms", steady()).with(On(Store::SlowPostgres, BUFFERED)).versus_itself("prompt store", prompt).length(4.0).goal(P999, AtMostTimes(1.25)),
        row("STRICT on SQLite, peers with appendfsync always", incr()).peers().with(Durable).ours(Prepared(STRICT)).times(6.0),
        row("STRICT on PostgreSQL, 50 x 1", incr().at(50, 1)).with(On(Store::Postgres, STRICT)).versus("UPDATE .. RETURNING", Program::Idgen, Plain, Work::Update(Sql::Update, 50)).times(10.0),
    ]
}

#[rustfmt::skip]
fn gapless() -> Vec<Scenario> {
    let rising = || Load::of("IDGEN.SEG order KEY {new_rising_key}", Id);
    let random = || Load::of("IDGEN.SEG order KEY {new_random_key}", Id);
    let on_sqlite = |name, load, stored| row(name, Work::Keys(load, stored)).with(Prepared(GAPLESS)).length(3.0).goal(Rate, AtLeast(100_000.0)).goal(Memory, Under(80.0 * MIB));
    vec![
        on_sqlite("rising keys on SQLite", rising(), 0),
        on_sqlite("rising keys on SQLite, 10,000,000 stored", rising(), 10_000_000),
        on_sqlite("random keys on SQLite", random(), 0),
        on_sqlite("random keys on SQLite, 10,000,000 stored", random(), 10_000_000),
        row("rising keys on PostgreSQL, 50 x 1", rising().at(50, 1)).with(On(Store::Postgres, GAPLESS)).versus("UPDATE and INSERT", Program::Idgen, Plain, Work::Update(Sql::UpdateAndInsert, 50)).times(5.0),
    ]
}

#[rustfmt::skip]
fn overload() -> Vec<Scenario> {
    let distant = On(Store::DistantPostgres, BUFFERED);
    let flood = |name, connections| {
        row(name, Work::Flood(connections)).rounds(1)
            .goal(Rate, Shown).goal(ShareOfBest, AtLeast(0.8)).goal(Memory, Shown).goal(MemoryGrowth, Under(2.0))
            .goal(Errors, Under(1.0)).goal(LongestWait, Shown).goal(Refused, Shown).goal(Recovery, Under(3.0))
    };
    let stop = |name, tags| row(name, Work::Stop(tags)).rounds(1);
    let changes = |name, command| row(name, Work::Changes(command, 5000)).rounds(3).goal(Time, Under(3.0));
    vec![
        flood("flood of new tags, 400 connections", 400),
        flood("flood of new tags, 20 connections, store 20 ms away", 20).with(distant),
        stop("SIGTERM with 1,000,000 tags", MILLION).goal(Time, Under(3.0)).goal(GivenBack, AtLeast(1.0)),
        // The shipped grace periods leave 14 s for this part of a stop.
        stop("SIGTERM with 100,000 tags, store 20 ms away", 100_000).with(distant).goal(Time, Under(14.0)).goal(GivenBack, Shown),
        changes("5,000 pipelined SETs, three nodes", "SET"),
        changes("5,000 pipelined IDGEN.RAISEs, three nodes", "IDGEN.RAISE"),
        row("GET of tags not in memory", Work::Cold(Load::of("GET tag:{n}", BULK).over(100_000))).goal(Rate, AtLeast(300_000.0)),
        row("40 busy nodes on one PostgreSQL", Work::Nodes(40)).rounds(1).goal(Connections, Under(97.0)).goal(Errors, Under(1.0)),
    ]
}

#[rustfmt::skip]
fn operating() -> Vec<Scenario> {
    let quick = Under(100.0 * MS);
    let restricted = |name, load| row(name, load).with(Restricted).versus_itself("with all rights", Plain).times(0.9);
    vec![
        restricted("a restricted user's INCR", incr()),
        restricted("a restricted user's INCR, 1,000 random tags", incr_over(1000)),
        row("cluster port, 50 x 128", incr()).with(Cluster).versus_itself("ordinary port", Plain).times(0.9),
        row("cluster port, 1,000 random tags", incr_over(1000)).with(Cluster).versus_itself("ordinary port", Plain).times(0.9),
        row("INCR over TLS", incr()).peers().with(Tls).times(3.0),
        row("INCR with metrics and the status page", Work::Watched(incr(), 1, Watch::Dashboard)).with(Http).versus("without --http", Program::Idgen, Plain, incr()).length(5.0).times(0.98),
        row("watching 1,000,000 tags", Work::Watched(incr().at(1, 1), MILLION, Watch::Everything)).with(Http).goal(Metrics, quick).goal(Status, quick).goal(Scan, quick).goal(LongestWait, Under(10.0 * MS)),
        row("import of 1,000,000 keys from Redis", Work::Import(MILLION)).rounds(1).goal(Time, Under(60.0)).goal(Memory, Under(200.0 * MIB)),
    ]
}

fn clients() -> Vec<Scenario> {
    let through = |name, client, depth| {
        row(name, Work::Client(client, depth))
            .peers()
            .length(0.5)
            .rounds(3)
    };
    vec![
        through("redis-py, incr()", Client::RedisPy, 1),
        through("redis-py, pipeline() of 128", Client::RedisPy, 128),
        through("ioredis, incr()", Client::Ioredis, 1),
        through("ioredis, pipeline() of 128", Client::Ioredis, 128),
        through("redis-benchmark", Client::RedisBenchmark, 1),
        through("redis-benchmark -P 16", Client::RedisBenchmark, 16),
        through("redis-benchmark -P 128", Client::RedisBenchmark, 128),
    ]
}

/// Each on a server that holds the tag `order`. Some read the store, so the pipelines are short.
fn other_commands() -> Vec<Scenario> {
    let shared = [
        ("INCRBY order 1000", Id),
        ("GET order", BULK),
        ("GET unknown", NIL),
        ("MGET order order", LIST),
        ("SET order 0 NX", NIL),
        ("SETNX order 0", INTEGER),
        ("SET floor 0", OK),
        ("EXISTS order", INTEGER),
        ("TYPE order", Kind(b'+')),
        ("EXPIRE order 3600", INTEGER),
        ("PERSIST order", INTEGER),
        ("TTL order", INTEGER),
        ("SCAN 0", LIST),
        ("KEYS *", LIST),
        ("DBSIZE", INTEGER),
        ("PING", Kind(b'+')),
        ("ECHO hello", BULK),
        ("TIME", LIST),
        ("ROLE", LIST),
        ("SELECT 0", OK),
        ("HELLO 2", LIST),
        ("RESET", Kind(b'+')),
        ("CLIENT ID", INTEGER),
        ("CLIENT SETNAME app", OK),
        ("COMMAND COUNT", INTEGER),
        ("CONFIG GET save", LIST),
        ("INFO", BULK),
    ];
    let own = [
        ("IDGEN.CREATE user", OK),
        ("IDGEN.ALTER order STEP 2000", OK),
        ("IDGEN.RAISE floor 1000000000", OK),
        ("IDGEN.INFO order", LIST),
        (
            "IDGEN.RANGE 2026-01-01T00:00:00Z 2026-01-02T00:00:00Z",
            LIST,
        ),
        ("IDGEN.LAYOUTS", LIST),
        ("IDGEN.NODES", LIST),
    ];
    let alone = |(command, reply)| brief(command, Load::of(command, reply).at(8, 16)).rounds(1);
    let rows = shared
        .map(|command| alone(command).peers())
        .into_iter()
        .chain(own.map(alone));
    rows.map(|row| row.with(Prepared("INCR order"))).collect()
}
