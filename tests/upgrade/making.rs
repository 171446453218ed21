//! Makes the fixtures with the released build: `tests/upgrade/run fixtures`.

use testkit::FakeClock;

use crate::fixture::{ANSWERS, CONFIG, Fixture, LAST_SNOWFLAKE, MADE_AT, OPENED_AT, answer};
use crate::store::{Kind, Store};

/// Each tag, with its options.
const TAGS: [(&str, &str); 8] = [
    ("plain", ""),
    ("größe:'订单'", "START 500 STEP 10"),
    ("strict", "STRICT"),
    ("capped", "STEP 10 MAX 2000"),
    ("floored", ""),
    ("altered", ""),
    ("scrambled", "SCRAMBLE 8"),
    ("formatted", "FORMAT INV-{yyyy}{MM}-{n:6} TZ Europe/Berlin"),
];

on_every_store!(
    #[ignore = "rewrites the fixtures; see tests/upgrade/run"]
    fixtures
);

fn fixtures(kind: Kind) {
    let mut clock = FakeClock::at(MADE_AT);
    // The ceiling that the raise sets must be well below that of the crashed node.
    clock.step(-3600);
    let (store, fixture) = (Store::empty_on(kind, &clock), Fixture::of(kind));
    let idgen = store.released_build().config(CONFIG).clock(&clock);
    idgen.run("init").success();

    let mut node = idgen.start();
    let mut client = node.client();
    for (tag, options) in TAGS {
        client.call(format!("IDGEN.CREATE {tag} {options}")).ok();
        client.call(format!("IDGEN.SEG {tag} 3")).items();
    }
    let scrambled_id = client.call("INCR scrambled").id();
    client.call("IDGEN.ALTER altered STEP 7 STRICT").ok();
    node.stop();
    idgen.run("raise --ids 1000 --time 0s").success();

    clock.set(MADE_AT);
    node.start_again();
    let mut client = node.client();
    client.call("SET floored 5000000").ok();
    for tag in ["plain", "strict", "scrambled", "formatted"] {
        client.call(format!("IDGEN.SEG {tag} 3")).items();
    }
    let last_snowflake = client.call("IDGEN.SNOW single").id();
    node.kill();
    fixture.save(&store);
    fixture.write(LAST_SNOWFLAKE, &format!("{last_snowflake}\n"));

    let mut commands = vec!["DBSIZE".to_string()];
    for (tag, _) in TAGS {
        commands.push(format!("IDGEN.INFO {tag}"));
        commands.push(format!("IDGEN.SEG {tag} 3"));
    }
    commands.push(format!("IDGEN.DECODE {scrambled_id} TAG scrambled"));
    commands.extend(["INCRBY capped 2000", "SET floored 17", "INCR new"].map(String::from));

    clock.set(OPENED_AT);
    node.start_again();
    let mut client = node.client();
    let lines = commands
        .iter()
        .map(|command| format!("{command}\t{}\n", answer(&mut client, command)));
    fixture.write(ANSWERS, &lines.collect::<String>());
}
