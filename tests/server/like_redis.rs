//! The same bytes go to idgen and to a real Redis, and the same bytes must come back.

use crate::support::{Client, Idgen, Redis, Request, Server};

/// Sends each script on a connection of its own, and reports all that differ.
pub fn compare(server: &Server, redis: &Redis, scripts: impl IntoIterator<Item = Vec<u8>>) {
    let mut differences = String::new();
    for script in scripts {
        let answer = |mut client: Client| {
            client.send([&script[..], b"QUIT\r\n"].concat());
            client.rest()
        };
        let (ours, theirs) = (answer(server.client()), answer(redis.client()));
        if ours != theirs {
            let script = script.escape_ascii().to_string();
            differences += &format!("\n{script:.300}\n  idgen: {ours:?}\n  Redis: {theirs:?}");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// One script a line, with its commands separated by semicolons.
pub fn scripts(lines: &str) -> impl Iterator<Item = Vec<u8>> {
    lines
        .lines()
        .map(|line| line.split(';').flat_map(Request::encode).collect())
}

#[test]
fn counters_and_keys() {
    let lines = "INCR a; incr a; InCrBy a 40; GET a; MGET a nothing a; GET nothing
        SET b 10; INCR b; SET b 12; SET b 500; GET b; INCR b
        SET c 1 XX; SET c 1 nx; SET c 9 NX; SET c 9 xx; SETNX c 20; SETNX d 20; INCR d
        SET e 1 EX 100; SET e 2 PX 100000; SET e 3 KEEPTTL; SET e 4 EXAT 9999999999 XX; GET e
        SETEX e 100 5; GET e; PSETEX e 100000 6; INCR e; setex g 100 7; INCR g
        EXISTS a; EXISTS nothing; EXISTS a nothing a b; TYPE a; TYPE nothing; DBSIZE
        TTL a; PTTL a; TTL nothing; PERSIST a; PERSIST nothing; EXPIRE nothing 5; EXPIRE a 5 XX
        INCR order:1; KEYS order:*; KEYS ?rder:[0-5]; KEYS order:[^1]; KEYS order\\:1; KEYS ORDER*
        SCAN 0 MATCH order:* COUNT 1000; SCAN 0 count 1000 match nothing
        SCAN 0 MATCH a COUNT 1000 TYPE string; SCAN 0 COUNT 1000 TYPE list
        SET f 999999999999998; INCR f; SET f 999999999999999998; INCR f; GET f";
    let server = Idgen::new().flag("--max-jump", i64::MAX).start();
    compare(&server, &Redis::start(), scripts(lines));
}

#[test]
fn bad_arguments() {
    let lines =
        "INCR; INCR a b; INCRBY a; GET; MGET; SET a; SETNX a; EXISTS; TYPE; KEYS; SCAN; DBSIZE 1
        ECHO; ECHO a b; PING a b; SELECT; TIME 1; TTL; EXPIRE a; AUTH; CLIENT; CONFIG; CLUSTER
        INCRBY a x; INCRBY a 1.5; INCRBY a +1; INCRBY a 01; INCRBY a 9223372036854775808
        SET a 1 NX XX; SET a 1 NONSENSE; SET a 1 EX; SET a 1 EX 5 PX 5
        SET a 1 EX x; SET a 1 EX 0; SET a 1 PX -1
        SETEX a 1; PSETEX a 1 1 1; SETEX a x 1; SETEX a 0 1; PSETEX a -1 1; SETEX a 0 x
        EXPIRE a x; PEXPIREAT a 1.5
        SCAN x; SCAN 0 COUNT 0; SCAN 0 COUNT x; SCAN 0 MATCH; SCAN 0 NONSENSE 1
        SELECT 15; SELECT 16; SELECT -1; SELECT x
        NONSENSE; nonsense one two
        CLIENT NONSENSE; CONFIG NONSENSE; COMMAND NONSENSE
        CLIENT SETNAME; CLIENT ID 1; CONFIG GET
        HELLO 1; HELLO 4; HELLO x; HELLO 3 NONSENSE; HELLO 3 AUTH default; GET nothing
        AUTH secret
        DBSIZE";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn connection_state() {
    let lines = "PING; PING hello; ECHO hello; SELECT 0; ROLE; CLUSTER INFO; CONFIG GET nonsense
        CLIENT GETNAME; CLIENT SETNAME app; CLIENT GETNAME; RESET; CLIENT GETNAME
        CLIENT SETNAME é; CLIENT TRACKING ON OPTIN; CLIENT TRACKING OFF
        AUTH default anything
        QUIT now; PING";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn transactions() {
    let lines = "MULTI; INCR a; INCRBY a 5; GET a; PING; EXEC; EXEC
        MULTI; EXEC; DISCARD
        MULTI; INCR a; DISCARD; GET a
        MULTI; MULTI; INCR a; EXEC
        MULTI; INCR a; NONSENSE; INCR a; EXEC; GET a
        MULTI; INCR; INCR a; EXEC; GET a
        MULTI; INCR; DISCARD; MULTI; INCR a; EXEC
        MULTI; INCR a; INCRBY a x; INCR a; EXEC
        MULTI; SET b 5 NX; INCR b; SET b 0 NX; INCR b; EXEC
        MULTI; INCR a; RESET; EXEC; GET a
        MULTI; INCR a
        GET a";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn resp3_replies() {
    let (server, redis) = (Server::start(), Redis::start());
    let script = "HELLO 3; GET a; INCR a; MGET a b; SET a 5 NX; CLIENT GETNAME; \
                  CONFIG GET nonsense; KEYS *; SCAN 0; INFO nonsense; COMMAND INFO nonsense; \
                  MULTI; GET b; EXEC; QUIT";
    let [ours, theirs] = [server.client(), redis.client()].map(|mut client| {
        client.send(scripts(script).next().unwrap());
        client.read().map();
        client.rest()
    });
    assert_eq!(ours, theirs);
}

#[test]
fn authentication() {
    let lines = "PING; INCR a; MULTI; RESET; NONSENSE; INCR
        HELLO 3; HELLO 3 AUTH default wrong; GET a
        AUTH wrong; AUTH default wrong; AUTH a b c; GET a
        AUTH secret; INCR a; AUTH wrong; INCR a; RESET; INCR a
        AUTH default secret; INCR a";
    let server = Idgen::new().flags("--password secret").start();
    compare(
        &server,
        &Redis::with("--requirepass secret"),
        scripts(lines),
    );
}

#[test]
fn inline_commands() {
    let requests = [
        "PING\r\nPING\n\r\n\n  \r\n",
        "  incr \t a  \r\n",
        "ECHO \"two words\"\r\nECHO ''\r\nECHO \"\"\r\n",
        "ECHO \"\\x41\\n\\r\\t\\a\\b\\\\\\\"\\q\\xZZ\"\r\n",
        "ECHO 'it\\'s \\n'\r\n",
        "ECHO a\"b c\"\r\n",
        "ECHO \"open\r\n",
        "ECHO 'open\r\n",
        "ECHO \"a\"b\r\n",
        "+PING\r\n:1\r\n$4\r\nPING\r\n",
        "POST / HTTP/1.1\r\n",
        "host: localhost\r\n",
    ];
    compare(&Server::start(), &Redis::start(), requests.map(Vec::from));
}

#[test]
fn malformed_arrays() {
    let requests = [
        "*0\r\n*-1\r\n*-7\r\nPING\r\n",
        "*\r\n",
        "*x\r\n",
        "*+1\r\n$4\r\nPING\r\n",
        "*01\r\n$4\r\nPING\r\n",
        "*1 \r\n$4\r\nPING\r\n",
        "*99999999999999999999\r\n",
        "*3000000000\r\n",
        "*1\r\nPING\r\n",
        "*1\r\n:1\r\n",
        "*1\r\n*1\r\n$4\r\nPING\r\n",
        "*1\r\n\r\n",
        "*1\r\n$\r\n",
        "*1\r\n$x\r\n",
        "*1\r\n$-1\r\n",
        "*1\r\n$04\r\nPING\r\n",
        "*1\r\n$99999999999\r\n",
        "*1\r\n$0\r\n\r\n",
        "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n",
        "*2\r\n$3\r\na\r\n\r\n$3\r\nb\r\n\r\n",
        "INCR a\r\n*1\r\n$x\r\nINCR a\r\n",
        "GET a\r\n",
    ];
    compare(&Server::start(), &Redis::start(), requests.map(Vec::from));
}
