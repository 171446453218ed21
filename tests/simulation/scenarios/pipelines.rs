//! Pipelined commands that need the store share round trips, and still take effect in order.

use std::future::poll_fn;
use std::task::Poll;

use futures_util::future::join_all;
use idgen::redis::{Pause, Session};
use idgen::resp::Replies;
use tokio::time::{Instant, sleep, timeout_at};

use super::sessions::open;
use super::{assert_fails, timed};
use crate::rig::{Backend, Fault, Process, Setup, Weather, ms, simulate, tag};

const DISTANT: Weather = Weather::Steady(ms(20));

pub fn connect(node: &Process) -> Session {
    open(node.issuer())
}

/// Sends the commands at once, and returns the lines of the replies that come before `end`.
pub async fn pipeline(
    session: &mut Session,
    commands: impl IntoIterator<Item = String>,
    end: Instant,
) -> Vec<String> {
    let input: String = commands.into_iter().map(|line| line + "\n").collect();
    let (mut input, mut out, mut received) = (input.as_bytes(), Replies::default(), Vec::new());
    let run = poll_fn(|cx| {
        let pause = session.run(&mut input, &mut out, cx);
        received.append(&mut out.bytes);
        match pause {
            Pause::NeedsInput | Pause::Closing => return Poll::Ready(()),
            Pause::TurnOver => cx.waker().wake_by_ref(),
            Pause::Waiting => {}
        }
        Poll::Pending
    });
    let _ = timeout_at(end, run).await;
    let text = String::from_utf8(received).unwrap();
    text.lines().map(String::from).collect()
}

/// The lines of the replies, which must all come within `limit` milliseconds.
async fn within(
    limit: u64,
    node: &Process,
    commands: impl IntoIterator<Item = String>,
) -> Vec<String> {
    let (mut session, end) = (connect(node), Instant::now() + ms(limit));
    let replies = pipeline(&mut session, commands, end).await;
    assert!(Instant::now() < end, "only {} lines came", replies.len());
    replies
}

fn numbered(count: usize, command: &str) -> impl Iterator<Item = String> {
    (1..=count).map(move |n| command.replace('#', &n.to_string()))
}

fn lines(text: &str) -> impl Iterator<Item = String> {
    text.split(", ").map(String::from)
}

#[test]
fn five_thousand_changes_reach_three_nodes_within_three_seconds() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let nodes = join_all([0, 1, 2].map(|machine| cluster.start(machine))).await;
        within(10_000, &nodes[1], numbered(2500, "INCR tag#")).await;
        for node in &nodes {
            node.machine.set_weather(DISTANT);
        }
        let sets = numbered(2500, "SET tag# 5000");
        let raises = numbered(2500, "IDGEN.RAISE tag# 9000");
        let replies = within(3000, &nodes[0], sets.chain(raises)).await;
        assert_eq!(replies, ["+OK"; 5000]);
        for name in ["tag1", "tag2500"] {
            assert_eq!(nodes[1].incr(name).await, Ok(9001));
        }
    });
}

#[test]
fn the_changes_of_many_connections_share_one_wait_for_the_other_nodes() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let nodes = join_all([0, 1].map(|machine| cluster.start(machine))).await;
        within(1000, &nodes[1], numbered(200, "INCR tag#")).await;
        let link = &nodes[0].machine.coordinator;
        let before = link.exchanges();
        let raise = async |n| nodes[0].raise(&format!("tag{n}"), 5000).await.unwrap();
        join_all((1..=200).map(raise)).await;
        let exchanges = link.exchanges() - before;
        assert!(exchanges < 50, "{exchanges}");
    });
}

#[test]
fn a_connection_sees_its_changes_draws_and_reads_in_order() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let commands = "GET a, SETNX a 10, SETNX a 20, SET a 30, EXPIRE a 5, GET a, EXISTS a b, \
                        INCR a, SET a 31 XX, IDGEN.RAISE a 50, IDGEN.ALTER a MAX 51, SET a 60, \
                        INCR a, PERSIST a, INCR a";
        let replies = within(1000, &node, lines(commands)).await;
        let codes = replies.iter().flat_map(|line| line.split(' ').next());
        assert_eq!(
            codes.collect::<Vec<_>>().join(" "),
            "$-1 :1 :0 +OK :0 $2 30 :1 :31 -ERR +OK +OK -ERR :51 :0 -ERR"
        );
    });
}

#[test]
fn changes_keep_their_order_through_a_failure_of_the_store() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("a").await.unwrap();
        sleep(ms(100)).await;
        node.machine.store.set(Weather::Down);
        let mend = async {
            sleep(ms(50)).await;
            node.machine.store.set(DISTANT);
        };
        let (replies, ()) = tokio::join!(within(1000, &node, numbered(1500, "SET a #000")), mend);
        assert_eq!(replies, ["+OK"; 1500]);

        node.machine.store.plan(Fault::Rerun(ms(5)));
        let replies = within(1000, &node, numbered(100, "SET a #0000000")).await;
        assert_eq!(replies, ["+OK"; 100]);
    });
}

#[test]
fn reads_of_tags_that_are_not_in_memory_share_round_trips() {
    simulate(Setup::default(), async |cluster| {
        let first = cluster.start(0).await;
        within(
            9000,
            &first,
            numbered(200, "IDGEN.CREATE f# FORMAT F{yyyy}-{n}"),
        )
        .await;
        within(9000, &first, numbered(200, "IDGEN.RAISE f# #")).await;
        within(9000, &first, numbered(200, "SET p# #")).await;
        first.stop().await;
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let values: Vec<_> = numbered(200, "#").collect();
        let without_lengths = |mut replies: Vec<String>| {
            replies.retain(|line| !line.starts_with(['$', '*']));
            replies
        };
        let all_formatted = numbered(200, " f#").fold("MGET".to_owned(), |all, name| all + &name);
        for commands in [
            numbered(200, "GET p#").collect(),
            numbered(200, "GET f#").collect(),
            numbered(200, "MGET f# unknown").collect(),
            vec![all_formatted],
        ] {
            assert_eq!(without_lengths(within(100, &node, commands).await), values);
        }
        assert_eq!(
            within(100, &node, numbered(200, "TTL p#")).await,
            [":-1"; 200]
        );

        let before = node.machine.store.exchanges();
        join_all(numbered(200, "GET p#").map(|get| within(100, &node, [get]))).await;
        assert!(node.machine.store.exchanges() - before < 5);
    });
}

#[test]
fn a_damaged_row_fails_no_other_read() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        within(1000, &node, numbered(3, "SET p# #")).await;
        cluster.store.lock().poisoned = Some(tag("p2"));
        let replies = within(1000, &node, numbered(3, "GET p#")).await;
        assert_eq!(replies.join(" "), "$1 1 -ERR the row is damaged $1 3");
    });
}

#[test]
fn an_expiry_between_draws_on_new_tags_costs_no_commit() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let replies = within(100, &node, numbered(200, "INCR tag#\nEXPIRE tag# 60")).await;
        assert_eq!(replies, [[":1", ":0"]; 200].concat());
    });
}

#[test]
fn the_draws_of_many_transactions_share_a_commit() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let transactions = numbered(200, "MULTI\nINCR tag#\nEXPIRE tag# 60\nEXEC");
        let replies = within(100, &node, transactions).await;
        let each = ["+OK", "+QUEUED", "+QUEUED", "*2", ":1", ":0"];
        assert_eq!(replies, [each; 200].concat());
    });
}

#[test]
fn a_transaction_takes_effect_between_the_commands_around_it() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let commands = "INCR a, MULTI, SET a 5000, INCR a, PING, EXEC, SET b 7, MULTI, INCR b, EXEC, \
                        INCR c, MULTI, INCR c, DISCARD, INCR c, \
                        WATCH d, INCR d, MULTI, INCR d, EXEC, \
                        WATCH d, INCR e, MULTI, INCR d, EXEC, INCR d";
        let mut replies = within(2000, &node, lines(commands)).await;
        replies.retain(|line| !["+OK", "+QUEUED"].contains(&line.as_str()));
        assert_eq!(
            replies.join(" "),
            ":1 *3 :5001 +PONG *1 :8 :1 :2 :1 *-1 :1 *1 :2 :3"
        );
    });
}

#[test]
fn draws_and_raises_on_formatted_tags_that_are_not_in_memory_share_commits() {
    simulate(Setup::default(), async |cluster| {
        let first = cluster.start(0).await;
        within(
            9000,
            &first,
            numbered(100, "IDGEN.CREATE f# FORMAT F{yyyy}-{n}"),
        )
        .await;
        first.stop().await;
        let node = cluster.start(0).await;
        node.machine.set_weather(DISTANT);
        let replies = within(200, &node, numbered(100, "IDGEN.SEG f#")).await;
        assert_eq!(replies, [["$7", "F2027-1"]; 100].concat());
        let raises = numbered(100, "IDGEN.RAISE f# 5000");
        assert_eq!(within(300, &node, raises).await, ["+OK"; 100]);
    });
}

#[test]
fn a_silent_node_makes_no_change_wait_out_another_ones_deadline() {
    simulate(Setup::on(Backend::Database), async |cluster| {
        let nodes = join_all([0, 1].map(|machine| cluster.start(machine))).await;
        nodes[0].incr("order").await.unwrap();
        nodes[1].pause();
        let raise_after = async |pause| {
            sleep(ms(pause)).await;
            let (raised, took) = timed(nodes[0].raise("order", 5000 + pause)).await;
            assert_fails(raised, "has not confirmed it");
            assert_eq!(took, ms(3000));
        };
        join_all([0, 100, 200].map(raise_after)).await;

        let replies = within(3100, &nodes[0], numbered(100, "IDGEN.RAISE order 9#")).await;
        assert!(replies.iter().all(|reply| reply.starts_with("-TRYAGAIN")));
    });
}
