//! The counter code that applications really run must answer as on Redis, or fail loudly.

use crate::like_redis::{compare, scripts};
use crate::scripts::eval;
use crate::support::{Redis, Request, Server};

/// Each script with its number of keys, its keys and its arguments.
const RECIPES: &[(&str, &str)] = &[
    (
        "local n = redis.call('INCRBY', KEYS[1], ARGV[1])
         if tostring(n) == ARGV[1] then redis.call('EXPIRE', KEYS[1], 48 * 3600) end
         return n",
        "1 expiring 5",
    ),
    (
        "if redis.call('exists', KEYS[1]) == 0 then redis.call('set', KEYS[1], ARGV[1]) end
         return redis.call('incr', KEYS[1])",
        "1 seeded 1000",
    ),
    (
        "local n = redis.call('incr', KEYS[1])
         if n < tonumber(ARGV[1]) then n = ARGV[1] + 0; redis.call('set', KEYS[1], n) end
         return n",
        "1 floored 1e3",
    ),
    (
        "return ARGV[1] .. string.format('%0' .. ARGV[2] .. 'd', redis.call('incr', KEYS[1]))",
        "1 order:20270102 20270102 6",
    ),
    (
        "local n = redis.call('incr', KEYS[1])
         local day = string.gsub(ARGV[1], '-', '')
         return day .. string.rep('0', 8 / 2 - string.len(n)) .. n",
        "1 padded 2027-01-02",
    ),
    (
        "return ARGV[1] * math.pow(10, 4) + redis.call('incr', KEYS[1]) % 10 ^ 4",
        "1 packed 20270102",
    ),
    (
        "local last = redis.call('get', KEYS[1])
         if last == false then last = 0 end
         redis.call('set', KEYS[1], last + 1)
         return KEYS[1] .. '-' .. last + 1",
        "1 read",
    ),
    (
        "redis.replicate_commands()
         redis.call('setnx', KEYS[1], 0)
         local first = redis.call('get', KEYS[1])
         return {first, redis.call('incrby', KEYS[1], ARGV[1] / 2), #redis.call('time')}",
        "1 block 100",
    ),
    (
        "local ids = {}
         for i = 1, ARGV[1] do table.insert(ids, redis.call('incr', KEYS[1])) end
         return {table.concat(ids, ','), table.getn(ids), unpack(ids)}",
        "1 several 3",
    ),
    (
        "if (tonumber(redis.call('get', KEYS[1])) or 0) >= tonumber(ARGV[1]) then
           return redis.error_reply('FULL no number is left')
         end
         return redis.call('incr', KEYS[1])",
        "1 capped 2",
    ),
    (
        "local new = redis.call('hsetnx', KEYS[1], ARGV[1], 100)
         local n = redis.call('hincrby', KEYS[1], ARGV[1], 1)
         return {new, redis.call('hset', KEYS[1], ARGV[1], n + 1, n, 1),
           redis.call('hget', KEYS[1], ARGV[1]), redis.call('hexists', KEYS[1], 'none'),
           redis.call('hmget', KEYS[1], n, 'none')}",
        "1 ids order",
    ),
];

#[test]
fn scripts_that_count() {
    let thrice = |(script, rest): &(&str, &str)| eval(script, rest)[..].encode().repeat(3);
    compare(
        &Server::start(),
        &Redis::start(),
        RECIPES.iter().map(thrice),
    );
}

#[test]
fn the_language() {
    let sources = "return {1.9, -1.9, true, false, '1', {2, {3}}, nil, 4}
        return 10 / 2 .. ' ' .. 10 / 4 .. ' ' .. 2 ^ 10 .. ' ' .. 1 / 3 .. ' ' .. 1e100
        return {tostring(6 / 3), tostring(nil), tonumber('ff', 16), tonumber(false), '7' + 1}
        return string.format('%d %5.1f %s %x %05d%%', 3.0, 2, 4 / 2, 255, 7.9)
        return {math.floor(-2.5), math.ceil(2.1), math.max('9', 10), math.fmod(7, 3), -7 % 3}
        return {('a:12'):match('(%a+):(%d+)'), ('abc'):sub(-2), ('abc'):upper(), ('a.b'):find('.', 1, true)}
        local t = {} for w in ('c a b'):gmatch('%S+') do t[#t + 1] = w end table.sort(t) return t
        return {redis.sha1hex('a'), redis.status_reply('FINE'), redis.error_reply('oops')}
        return {pcall(error, 'x'), select(2, pcall(redis.call, 'incrby', KEYS[1], 'x'))}
        return redis.call('incrby', KEYS[1], 1.5)
        return redis.call('incrby', KEYS[1], {})
        return redis.call()
        error('oops')
        error({err = 'MINE oops'})
        return nothing
        something = 1
        return +";
    let requests = sources
        .lines()
        .map(|source| eval(source.trim(), "1 a")[..].encode());
    compare(&Server::start(), &Redis::start(), requests);
}

#[test]
fn hashes_and_getex() {
    let lines = "HINCRBY h a 1; HINCRBY h a 1; HINCRBY h a 40; HINCRBY h a 0; HGET h a; HGET h b
        HSET h a 50 b 7; HSET h b 8; HMGET h a c b; HEXISTS h a; HEXISTS h c; HINCRBY h b 1
        HSETNX h a 1; HSETNX h c 5; HINCRBY h c 1; MULTI; HINCRBY h c 1; HGET h c; EXEC
        HINCRBY h a; HINCRBY h a x; HGET h; HMGET h; HSET h a; HSET h a 99 b; HSETNX h a; HEXISTS h
        GETEX a; INCR a; INCRBY a 0; GETEX a; GETEX a EX 100; GETEX a persist; GETEX b PX 100
        GETEX; GETEX a EX; GETEX a EX x; GETEX a EX 0; GETEX a EX 5 PERSIST; GETEX a NONSENSE";
    compare(&Server::start(), &Redis::start(), scripts(lines));
}

#[test]
fn scripts_that_would_repeat_a_number_say_why_they_fail_and_what_to_do() {
    let server = Server::start();
    let mut client = server.client();
    for (key, restart, remedy) in [
        ("a", "redis.call('set', KEYS[1], 1)", "IDGEN.RAISE"),
        ("b", "redis.call('del', KEYS[1])", "use a new tag"),
        ("c", "redis.call('decrby', KEYS[1], n - 1)", "use a new tag"),
    ] {
        let script = format!(
            "local n = redis.call('incr', KEYS[1]) if n > 2 then {restart} return 1 end return n"
        );
        let mut run = || client.call(["EVAL", &script, "1", key]);
        assert_eq!([run().int(), run().int()], [1, 2]);
        for part in ["twice", remedy] {
            run().fails("ERR", part);
        }
    }
    let built_key = "return redis.call('incr', KEYS[1] .. ':next')";
    let reply = client.call(["EVAL", built_key, "1", "d"]);
    reply.fails("ERR", "pass every key in KEYS");
}
