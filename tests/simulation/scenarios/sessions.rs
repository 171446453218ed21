//! The order of one connection's replies while leases wait, with a real session and no socket.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use idgen::issue::{Cause, IdKind, Issuer};
use idgen::net::ConnectionLimit;
use idgen::redis::{self, Pause, Service, Session};
use idgen::resp::Replies;

use super::timed;
use crate::rig::{Setup, Weather, ms, simulate};

pub const MAX_INPUT: usize = 1 << 20;
pub const MAX_TOTAL_INPUT: usize = MAX_INPUT * 3 / 2;

pub fn service(issuer: Issuer) -> Arc<Service> {
    let settings = redis::Settings {
        max_input_bytes: MAX_INPUT,
        max_total_input_bytes: MAX_TOTAL_INPUT,
        shown: Vec::new(),
    };
    Service::new(issuer, Arc::default(), ConnectionLimit::new(10), settings)
}

pub fn open(issuer: Issuer) -> Session {
    Session::open(&service(issuer), "client".into()).unwrap()
}

/// Runs all the input, and returns the lines of the replies.
async fn converse(session: &mut Session, input: &str) -> Vec<String> {
    let mut input = input.as_bytes();
    let mut out = Replies::default();
    let pause = poll_fn(|cx| match session.run(&mut input, &mut out, cx) {
        Pause::Waiting => Poll::Pending,
        pause => Poll::Ready(pause),
    });
    assert_ne!(
        pause.await,
        Pause::TurnOver,
        "the replies must fit one turn"
    );
    let text = String::from_utf8(out.bytes).unwrap();
    text.lines().map(String::from).collect()
}

#[test]
fn draws_run_ahead_of_a_waiting_one_but_their_replies_do_not() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let mut session = open(node.issuer());
        assert_eq!(converse(&mut session, "INCRBY warm 100\n").await, [":100"]);
        node.machine.set_weather(Weather::Steady(ms(50)));

        let draws = "INCR cold\nINCR warm\nINCRBY warm x\nIDGEN.SEG other 2\nINCR warm\n";
        let others = "GET warm\nINCR warm\nPING\n";
        let input = [draws, others].concat();
        let (mut rest, mut out) = (input.as_bytes(), Replies::default());
        let pause = session.run(&mut rest, &mut out, &mut Context::from_waker(Waker::noop()));
        assert_eq!((pause, rest), (Pause::Waiting, others.as_bytes()));
        assert_eq!(out.bytes, b"");

        let not_an_integer = "-ERR value is not an integer or out of range";
        assert_eq!(
            converse(&mut session, others).await.join(" "),
            format!(":1 :101 {not_an_integer} *2 :1 :2 :102 $3 102 :103 +PONG")
        );
    });
}

#[test]
fn draws_that_wait_together_share_a_commit() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let mut session = open(node.issuer());
        node.machine.set_weather(Weather::Steady(ms(50)));
        let (_, one_commit) = timed(converse(&mut session, "INCR first\n")).await;
        let input: String = (0..100).map(|tag| format!("INCR tag{tag}\n")).collect();
        let (replies, took) = timed(converse(&mut session, &input)).await;
        assert_eq!(replies, [":1"; 100]);
        // The first tag's lease for what follows may be ahead of them.
        assert!(took <= 2 * one_commit, "{took:?} against {one_commit:?}");
    });
}

#[test]
fn a_connections_ids_rise_though_the_buffer_could_serve_the_later_request() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Steady(ms(50)));
        let mut session = open(node.issuer());
        assert_eq!(converse(&mut session, "INCR order\n").await, [":1"]);
        let replies = converse(&mut session, "INCRBY order 5000\nINCR order\nINCR order\n").await;
        assert_eq!(replies, [":5001", ":5002", ":5003"]);
    });
}

#[test]
fn repeats_that_a_lease_cannot_serve_each_get_an_error_in_their_place() {
    simulate(Setup::default(), async |cluster| {
        let issuer = cluster.start(0).await.issuer();
        let mut session = open(issuer.clone());
        converse(&mut session, "IDGEN.CREATE seat MAX 2 STRICT\n").await;
        let input = "INCR seat\n".repeat(4) + "INCR other\n";
        let exhausted = "-ERR this tag is exhausted: too few IDs are left up to its MAX of 2";
        assert_eq!(
            converse(&mut session, &input).await,
            [":1", ":2", exhausted, exhausted, ":1"]
        );
        let stats = issuer.stats();
        assert_eq!(
            (
                stats.issued(IdKind::Segment),
                stats.errors(Cause::Exhausted)
            ),
            (3, 2)
        );
    });
}

#[test]
fn draws_that_time_out_keep_their_places_among_those_that_succeed() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let mut session = open(node.issuer());
        assert_eq!(converse(&mut session, "INCR warm\n").await, [":1"]);
        node.machine.set_weather(Weather::Steady(ms(60_000)));
        let input = "INCR cold\nINCR cold\nINCR warm\nINCRBY cold 2\nINCR warm\n";
        let replies = converse(&mut session, input).await;
        let codes: Vec<_> = replies
            .iter()
            .flat_map(|line| line.split(' ').next())
            .collect();
        assert_eq!(codes, ["-TRYAGAIN", "-TRYAGAIN", ":2", "-TRYAGAIN", ":3"]);
    });
}

#[test]
fn a_transaction_and_a_protocol_error_wait_their_turn() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Steady(ms(50)));
        let input = "INCR a\nMULTI\nINCR b\nINCR a\nEXEC\nINCR c\n*x\r\nINCR a\n";
        assert_eq!(
            converse(&mut open(node.issuer()), input).await.join(" "),
            ":1 +OK +QUEUED +QUEUED *2 :1 :2 :1 -ERR Protocol error: invalid multibulk length"
        );
    });
}
