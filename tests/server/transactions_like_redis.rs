//! Scripts, `WATCH` and `MSET` must answer with the same bytes as a real Redis.

use crate::like_redis::{compare, scripts};
use crate::scripts::eval;
use crate::support::{Redis, Request, Server};

#[test]
fn watches() {
    let lines = "SET a 1; WATCH a b; MULTI; INCR a; GET a; MGET a b; PING; UNWATCH; EXEC
        WATCH a; INCR a; MULTI; INCR a; EXEC; MULTI; INCR a; EXEC
        WATCH a; INCR a; MULTI; EXEC; WATCH a; MULTI; EXEC
        WATCH a; INCR a; UNWATCH; MULTI; INCR a; EXEC; UNWATCH
        WATCH a; INCR a; MULTI; DISCARD; MULTI; INCR a; EXEC
        WATCH a; INCR a; RESET; MULTI; INCR a; EXEC
        WATCH a; INCR a; EXEC; DISCARD; MULTI; INCR a; EXEC
        WATCH a; INCR a; MULTI; INCR; EXEC; MULTI; INCR a; EXEC
        WATCH a; INCR a; MULTI; EXEC now; MULTI; INCR a; EXEC
        WATCH c; MULTI; SETNX c 5; SET c 9 NX; SET c 9 XX; TYPE c; TTL c; EXISTS c d c; EXEC
        WATCH h; HGET h f; MULTI; HSET h f 5; EXEC; WATCH h; HMGET h f g; MULTI; HSET h g 1; EXEC
        WATCH h; HEXISTS h f; HINCRBY h f 1; MULTI; HINCRBY h f 1; EXEC; HGET h f
        MULTI; WATCH a; INCR a; EXEC; WATCH; UNWATCH a";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn several_keys_at_once() {
    let lines = "MSET a 1 b 2; MGET a b; MSET a 5 c 0; INCR a; INCR c
        MSETNX d 1 a 9; MSETNX d 1 e 2; MGET a d e; MSET f 1 f 2; GET f
        MSET a; MSET a 1 b; MSETNX a 1 b";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn commands_inside_scripts() {
    let commands = "GET a; EXISTS a; TYPE a; TTL a; INCR a; INCRBY a 10; INCRBY a 0; GET a
        SET a 11; SET a 20 XX; SET a 30 NX; SET b 1 XX; SETNX a 1; SETNX b 7; MGET a b c
        SET a 21 KEEPTTL; TYPE a; PTTL a; PERSIST a; EXPIRE c 5; EXISTS a b c a
        MSETNX c 1 a 99; MSET a 40 c 2; SETEX a 100 41; PSETEX a 100000 42; SET a 43 EX 100
        INCRBY a x; SET a 50 NX XX; SETEX a 0 50; MSET a 50 b; MGET a b c";
    let run = |command: &str| {
        let rest = format!("3 a b c {}", command.trim());
        eval("return redis.pcall(unpack(ARGV))", &rest)[..].encode()
    };
    let requests = commands.split([';', '\n']).map(run);
    compare(&Server::start(), &Redis::start(), requests);
}

#[test]
fn script_commands() {
    let sha = "6b1bf486c81ceb7edf3c093f4c48582e38c0e791";
    let lines = format!(
        "EVALSHA {sha} 0; SCRIPT EXISTS {sha} x; EVALSHA x 0; EVALSHA_RO {sha} 0
        EVAL return(1) x; EVAL return(1) -1; EVAL return(1) 2 a; EVAL return(1); EVAL_RO return(1) 0
        SCRIPT LOAD return(KEYS[1]); SCRIPT FLUSH; SCRIPT FLUSH async; SCRIPT FLUSH x; SCRIPT LOAD
        EVAL return{{KEYS[1],ARGV[1],7,false}} 1 a b; EVAL return{{ok='FINE'}} 0; SCRIPT NONSENSE
        EVAL_RO return(redis.pcall('incr',KEYS[1])) 1 a
        EVAL_RO return(redis.call('get',KEYS[1])) 1 a
        MULTI; INCR a; EVAL return(redis.call('incr',KEYS[1])) 1 a; EVALSHA x 0; INCR a; EXEC"
    );
    let by_digest = [
        ["SCRIPT", "LOAD", "return ARGV[1]"].encode(),
        "EVALSHA 098e0f0d1448c0a81dafe820f66d460eb09263da 0 hello".encode(),
        "SCRIPT EXISTS 098e0f0d1448c0a81dafe820f66d460eb09263da".encode(),
        "SCRIPT FLUSH".encode(),
        "EVALSHA 098e0f0d1448c0a81dafe820f66d460eb09263da 0 hello".encode(),
    ];
    let requests = scripts(&lines).chain([by_digest.concat()]);
    compare(&Server::start(), &Redis::start(), requests);
}
