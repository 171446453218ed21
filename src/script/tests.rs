use super::limits::Limit;
use super::*;

const NONE: &[&str] = &[];

/// Answers `ECHO` with its words, `FAIL` with an error, and a few more with each kind of reply.
fn answer(words: &[&[u8]]) -> Reply {
    match words[0] {
        b"ECHO" => Reply::Bulk(words[1..].join(&b' ')),
        b"FAIL" => Reply::Error("WRONGTYPE no".into()),
        b"ID" => Reply::Integer(i64::MAX - 1),
        b"OK" => Reply::Status("OK".into()),
        b"LIST" => Reply::Array(vec![Reply::Nil, Reply::Integer(2)]),
        _ => Reply::Nil,
    }
}

fn run_on(engine: &mut Engine, source: &str) -> Result<Reply, ScriptError> {
    let script = Script::new(source.as_bytes())?;
    engine.run(&script, &["k1", "k2"], &["10", "b"], &mut answer)
}

fn run(source: &str) -> Result<Reply, ScriptError> {
    run_on(&mut Engine::default(), source)
}

fn bulk(text: &str) -> Reply {
    Reply::Bulk(text.into())
}

#[test]
fn keys_and_arguments_of_any_number_arrive() {
    let script = Script::new(b"return {KEYS, ARGV}").unwrap();
    let words = ["a", "b", "c", "d"];
    let list = |words: &[&str]| Reply::Array(words.iter().map(|word| bulk(word)).collect());
    let mut engine = Engine::default();
    for count in 0..=words.len() {
        for key_count in 0..=count {
            let (keys, args) = words[..count].split_at(key_count);
            let reply = engine.run(&script, keys, args, &mut answer);
            assert_eq!(reply, Ok(Reply::Array(vec![list(keys), list(args)])));
        }
    }
    let reply = engine.run(&script, NONE, &["x".repeat(20_000)], &mut answer);
    assert_eq!(reply, Err(Limit::String.into()));
}

#[test]
fn numbers_are_written_as_in_lua_5_1_and_ids_are_exact() {
    for (expression, text) in [
        (
            "redis.call('ECHO', 10/2, 2.5, 1e15, '5.0', 7)",
            "5 2.5 1000000000000000 5.0 7",
        ),
        ("redis.call('ECHO', 2^62)", "4611686018427387904"),
        ("'a' .. 10/2 .. 2^3 ..1.5", "a581.5"),
        ("tostring(ARGV[1] / 2)", "5"),
        ("table.concat({1e3, 'x', 2}, 4/2)", "10002x22"),
        (
            "string.format('%d %03d %s %% %.1f', 3.0, 7.9, 6/2, 2)",
            "3 007 3 % 2.0",
        ),
        (
            "string.rep('0', 8/2 - string.len(10/2)) .. ('abc'):sub(1.5, 2)",
            "000ab",
        ),
        (
            "math.max('9', ARGV[1]) .. math.pow(10, 3) .. table.getn(KEYS)",
            "1010002",
        ),
        ("redis.call('ECHO', unpack(KEYS))", "k1 k2"),
        (
            "(string.gsub('2027-01-02', '(%d+)-(%d+)-(%d+)', '%3%2%1'))",
            "02012027",
        ),
        (
            "redis.sha1hex('')",
            "da39a3ee5e6b4b0d3255bfef95601890afd80709",
        ),
        ("'' .. redis.call('ID') + 1", "9223372036854775807"),
        (
            "string.format('%d', '9007199254740993')",
            "9007199254740993",
        ),
        (
            "tostring(math.floor('9007199254740993'))",
            "9007199254740993",
        ),
    ] {
        assert_eq!(
            run(&format!("return {expression}")),
            Ok(bulk(text)),
            "{expression}"
        );
    }
}

#[test]
fn dots_in_strings_and_comments_are_left_alone() {
    let source = "-- it's ..\r local function f(...) return ... end --[==[ ' ]] ]==]\n\
                  return f('..\\'..') .. \"..\" .. [[..']] .. [=[]]..]=] .. 4/2";
    assert_eq!(run(source), Ok(bulk("..'......']]..2")));
}

#[test]
fn replies_convert_both_ways() {
    let source = "return {1, 2.9, true, false, 'x', redis.call('OK'), redis.pcall('FAIL'), \
                  redis.call('LIST'), redis.call('GET') == false, redis.error_reply('a\\nb'), \
                  nil, 5}";
    let expected = vec![
        Reply::Integer(1),
        Reply::Integer(2),
        Reply::Integer(1),
        Reply::Nil,
        bulk("x"),
        Reply::Status("OK".into()),
        Reply::Error("WRONGTYPE no".into()),
        Reply::Array(vec![Reply::Nil, Reply::Integer(2)]),
        Reply::Integer(1),
        Reply::Error("ERR a b".into()),
    ];
    assert_eq!(run(source), Ok(Reply::Array(expected)));
    assert_eq!(run(""), Ok(Reply::Nil));
    let caught = run("return select(2, pcall(redis.call, 'FAIL'))");
    assert_eq!(caught, Ok(bulk("WRONGTYPE no")));
}

#[test]
fn errors_read_as_redis_writes_them() {
    for (source, message) in [
        ("\nredis.call('FAIL')", "WRONGTYPE no"),
        ("\nreturn redis.call('FAIL')", "WRONGTYPE no"),
        ("#!lua\nerror('x')", "ERR user_script:2: x"),
        ("\nerror({err='MINE x'})", "MINE x"),
        (
            "\nx = 1",
            "ERR user_script:2: Attempt to modify a readonly table",
        ),
        (
            "\nreturn os",
            "ERR user_script:2: Script attempted to access nonexistent global variable 'os'",
        ),
        (
            "\nredis.call('ECHO', {})",
            "ERR Lua redis lib command arguments must be strings or integers",
        ),
    ] {
        let sha = Sha::of(source.as_bytes());
        let expected = format!("{message} script: {sha}, on @user_script:2.");
        assert_eq!(run(source).unwrap_err().to_string(), expected);
    }
    assert!(matches!(run("return +"), Err(ScriptError::Syntax(_))));
    assert!(matches!(run("\x1bLua"), Err(ScriptError::Syntax(_))));
    assert!(matches!(run("#!js\n"), Err(ScriptError::Shebang(_))));
    let read_only = Script::new(b"#!lua flags=allow-oom,no-writes\n").unwrap();
    assert!(read_only.is_read_only());
}

#[test]
fn runaway_scripts_are_stopped_whatever_they_catch() {
    use Limit::{List, Memory, Pattern, Work};
    let mut engine = Engine::default();
    for (body, limits) in [
        ("while true do end", &[Work][..]),
        ("while true do redis.call('GET') end", &[Work]),
        ("local function f() return 1 + f() end f()", &[Memory, Work]),
        (
            "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(16000) end",
            &[Memory, Work],
        ),
        (
            "local s = 'x' while true do s = s .. s end",
            &[Limit::String],
        ),
        ("string.rep('x', 1e12)", &[Limit::String]),
        ("while true do string.rep('', 1e15) end", &[Work]),
        ("local s = ('x'):rep(9000) s:gsub('.', s)", &[Limit::String]),
        (
            "local s = ('x'):rep(9000) s:gsub('.', {x = s})",
            &[Limit::String],
        ),
        (
            "local s = ('x'):rep(9000) table.concat({s, s})",
            &[Limit::String],
        ),
        (
            "local s = ('x'):rep(9000) string.format('%s%s', s, s)",
            &[Limit::String],
        ),
        (
            "string.find(('a'):rep(40), ('a*'):rep(40) .. 'b')",
            &[Pattern],
        ),
        (
            "while true do string.find(('a'):rep(150), 'a*a*b') end",
            &[Work],
        ),
        (
            "local a, b = ('\\0'):rep(16000), ('\\0'):rep(16000) while a <= b do end",
            &[Work],
        ),
        (
            "local function f() for _ = 1, 9 do pcall(f) end end f()",
            &[Work],
        ),
        ("unpack({}, 1, 1e9)", &[List]),
        (
            "table.sort({3, 2, 1}, function() while true do end end)",
            &[Work],
        ),
    ] {
        for source in [
            body.to_string(),
            format!("while true do pcall(function() {body} end) end"),
            format!("xpcall(function() {body} end, function() while true do end end)"),
        ] {
            let result = run_on(&mut engine, &source);
            let stopped = limits.iter().any(|limit| result == Err((*limit).into()));
            assert!(stopped, "{source}: {result:?}");
            assert_eq!(run_on(&mut engine, "return ARGV[2]"), Ok(bulk("b")));
        }
    }
    for source in [
        "local t = {} t[1] = t return t",
        "local t = {} for i = 1, 30 do t = {t, t} end return t",
    ] {
        assert_eq!(run_on(&mut engine, source), Err(Limit::Reply.into()));
    }
}

#[test]
fn a_script_leaves_nothing_for_the_next() {
    let mut engine = Engine::default();
    for source in [
        "x = 1",
        "_G.x = 1",
        "string.len = nil",
        "redis.call = nil",
        "table.insert(math, 1)",
        "select(2, ...).x = 1",
        "rawset(_G, 'x', 1)",
        "getmetatable('').__index = {}",
        "setmetatable(_G, nil)",
        "load('x = 1')()",
        "coroutine.yield()",
    ] {
        let result = run_on(&mut engine, source);
        assert!(
            matches!(result, Err(ScriptError::Raised { .. })),
            "{source}: {result:?}"
        );
    }
    let source = "local seen = type(KEYS.x) .. type(redis.call) .. #ARGV \
                  KEYS.x = 1 ARGV[3] = 1 redis = nil _ENV = nil return seen";
    for _ in 0..2 {
        assert_eq!(run_on(&mut engine, source), Ok(bulk("nilfunction2")));
    }
    let seeded = "math.randomseed(1) return math.random(1e15)";
    assert_ne!(run_on(&mut engine, seeded), run_on(&mut engine, seeded));
}

#[test]
fn the_cache_is_bounded_and_eval_does_not_push_out_what_was_loaded() {
    let cache = ScriptCache::default();
    let loaded = cache.load(b"return 'loaded'").unwrap().sha();
    let first = cache.for_eval(b"return 'first'").unwrap().sha();
    assert!(cache.get(first.as_bytes()).is_some());
    for number in 0..cache::MAX_SCRIPTS {
        cache
            .for_eval(format!("return {number}").as_bytes())
            .unwrap();
    }
    assert!(cache.get(first.as_bytes()).is_none());
    assert!(cache.get(&loaded.as_bytes().to_ascii_uppercase()).is_some());
    cache.flush();
    assert!(cache.get(loaded.as_bytes()).is_none());
}
