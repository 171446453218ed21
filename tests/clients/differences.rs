//! The traps that `docs/clients.md` warns of: calls that Redis takes, and idgen must not.

use crate::script::Language;
use crate::support::{Redis, Server, assert_has};

/// The lines that `source` prints against Redis, and against idgen.
fn on_both(language: Language, source: &str) -> [Vec<String>; 2] {
    let (redis, idgen) = (Redis::start(), Server::start());
    [redis.url(), idgen.url()].map(|url| {
        let printed = language.run(source, &url);
        printed.lines().map(str::to_owned).collect()
    })
}

#[test]
fn laravel_starts_above_what_it_put_and_cannot_go_back() {
    let source = r#"<?php
        require 'laravel.php';
        $cache = laravel_cache(getenv('URL'));
        for ($start = 0; $start < 2; $start++) {
            echo json_encode([$cache->put('order', 1000, 86400), $cache->increment('order')]), "\n";
        }
        echo json_encode([$cache->put('name', 'text', 60), $cache->increment('order', -1)]), "\n";
    "#;
    let [redis, idgen] = on_both(Language::Php, source);
    assert_eq!(redis, ["[true,1001]", "[true,1001]", "[true,1000]"]);
    assert_eq!(idgen, ["[true,1001]", "[false,1002]", "[false,false]"]);
}

#[test]
fn rails_starts_above_what_it_wrote_and_cannot_go_back() {
    let source = r#"
        require "logger"
        require "active_support"
        require "active_support/cache"
        cache = ActiveSupport::Cache.lookup_store(:redis_cache_store, url: ENV["URL"])
        2.times { p [!!cache.write("order", 1000, raw: true), cache.increment("order")] }
        p [!!cache.write("not raw", 1000), cache.decrement("order")]
    "#;
    let [redis, idgen] = on_both(Language::Ruby, source);
    assert_eq!(redis, ["[true, 1001]", "[true, 1001]", "[true, 1000]"]);
    assert_eq!(idgen, ["[true, 1001]", "[false, 1002]", "[false, nil]"]);
}

#[test]
fn spring_throws_where_it_would_go_back_or_send_a_java_object() {
    let [redis, idgen] = on_both(Language::Java, include_str!("SpringTraps.java"));
    assert_eq!(redis, ["1001", "1001", "1"]);
    assert_eq!(idgen[0], "1001");
    assert_has(&idgen[1], "IDGEN.RAISE");
    assert_has(&idgen[2], "StringRedisTemplate");
}
