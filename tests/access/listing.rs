//! `idgen tags`, and every subcommand's output to a reader that has left.

use std::io;

use serde_json::{Value, json};
use testkit::{Idgen, Outcome, Server, assert_has};

fn stocked() -> Server {
    let server = Server::start();
    let replies = server.client().pipeline([
        "IDGEN.CREATE seat MAX 200 STRICT",
        "INCRBY seat 150",
        "IDGEN.CREATE invoice STEP 10 MAX 999 FORMAT {yyyy}-{n}",
        "IDGEN.RAISE invoice 812",
        "IDGEN.RAISE invoice 900 AT 2020-01-01",
        "IDGEN.CREATE code STEP 10 SCRAMBLE 6",
        "IDGEN.RAISE \"é\" 9007199254740993",
    ]);
    assert!(!replies.iter().any(|reply| reply.is_error()), "{replies:?}");
    server
}

#[test]
fn tags_are_listed_as_a_table_or_as_json() {
    let server = stocked();
    let run = |words| server.idgen.run(words).success();
    assert_eq!(
        run("tags *e*"),
        "TAG      MAX_ID  FLOOR  USED    LEFT  OPTIONS\n\
         code          0      0    0%  900000  START 1 STEP 10 SCRAMBLE 6\n\
         invoice     812    812   81%     187  START 1 STEP 10 MAX 999 FORMAT \"{yyyy}-{n}\" TZ UTC\n\
         seat        150      0   75%      50  START 1 STEP 1 MAX 200 STRICT\n"
    );
    assert_eq!(run("tags none --json"), "[]\n");

    let all: Vec<Value> = serde_json::from_str(&run("tags --json")).unwrap();
    let of_each = |field| Value::from_iter(all.iter().map(|tag| tag[field].clone()));
    assert_eq!(of_each("tag"), json!(["\"é\"", "code", "invoice", "seat"]));
    assert_eq!(
        of_each("max_id"),
        json!(["9007199254740993", "0", "812", "150"])
    );
    assert_eq!(of_each("scramble"), json!([null, 6, null, null]));
    assert_eq!(of_each("used_percent"), json!([0, 0, 81, 75]));
}

#[test]
fn a_list_goes_on_past_one_page_of_the_store() {
    let server = Server::start();
    let draws = (0..4000).map(|number| format!("INCR tag:{number}"));
    server.client().pipeline(draws);
    assert_eq!(server.idgen.run("tags").success().lines().count(), 1 + 4000);
}

#[test]
fn a_store_that_is_not_there_is_not_an_empty_list() {
    let refusal = Idgen::new().run("tags --store sqlite://lost.db").refusal();
    assert_has(refusal, "idgen init");
}

#[test]
fn a_reader_that_has_left_is_no_failure_and_stops_no_work() {
    let mut server = stocked();
    server.stop();
    let unread = |words| {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        Outcome::of(server.idgen.command(words).stdout(writer), "")
    };
    for words in [
        "init",
        "check",
        "tags",
        "tags --json",
        "decode 1",
        "completions bash",
        "--help",
        "raise --ids 7 --time 1s",
    ] {
        unread(words).success();
    }
    assert_has(server.idgen.run("tags seat").success(), " 157 ");
    // Redis would lack counters, so this one must fail.
    assert_has(unread("export --gap 1").refusal(), "Broken pipe");
}
