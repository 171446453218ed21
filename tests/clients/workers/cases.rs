//! What each program must be seen to do.

use crate::script::Language;

/// One way to count with one library.
pub struct Case {
    pub name: &'static str,
    /// The lowest ID, which is above 1 where the case seeds its counter.
    pub first: u64,
    /// How many IDs each worker must get at each stage of the test.
    pub quota: usize,
    /// What the library returns in place of raising an error.
    pub swallowed: Option<&'static str>,
}

const fn unseeded(name: &'static str) -> Case {
    Case {
        name,
        first: 1,
        quota: 10,
        swallowed: None,
    }
}

const fn seeded(name: &'static str) -> Case {
    Case {
        first: 1001,
        ..unseeded(name)
    }
}

/// With `WATCH`, a slow worker loses most races. Its program also rests longer after a win.
const fn watching(name: &'static str) -> Case {
    Case {
        quota: 2,
        ..unseeded(name)
    }
}

pub const DEADPOOL: &[Case] = &[unseeded("deadpool")];

pub const SCRIPTS: &[(Language, &str, &[Case])] = &[
    (
        Language::Java,
        include_str!("Workers.java"),
        &[
            unseeded("jedis"),
            unseeded("lettuce"),
            seeded("spring-template"),
            unseeded("spring-hash"),
            unseeded("spring-atomic"),
            watching("spring-update"),
            seeded("spring-script"),
            seeded("redisson-atomic"),
            unseeded("redisson-generator"),
            seeded("redisson-small-blocks"),
            seeded("cosid"),
        ],
    ),
    (
        Language::Go,
        include_str!("workers.go"),
        &[
            unseeded("go-redis"),
            watching("go-redis-watch"),
            unseeded("rueidis"),
            unseeded("redigo"),
        ],
    ),
    (
        Language::Python,
        include_str!("workers.py"),
        &[
            unseeded("redis-py"),
            seeded("django"),
            seeded("django-redis"),
        ],
    ),
    (
        Language::JavaScript,
        include_str!("workers.mjs"),
        &[unseeded("ioredis"), unseeded("node-redis")],
    ),
    (
        Language::Php,
        include_str!("workers.php"),
        &[Case {
            swallowed: Some("false"),
            ..seeded("laravel")
        }],
    ),
    (
        Language::Ruby,
        include_str!("workers.rb"),
        &[Case {
            swallowed: Some("nil"),
            ..seeded("rails")
        }],
    ),
];
