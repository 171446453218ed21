//! When a connection reads, writes, yields and closes, against a client that is only two queues.

use std::sync::Arc;
use std::task::{Context, Waker};

use bytes::{Buf, BufMut, BytesMut};
use idgen::model::TagRow;
use idgen::redis::{Action, Connection, Service, Session};
use tokio::time::{sleep, timeout};

use super::sessions::{MAX_INPUT, MAX_TOTAL_INPUT, service};
use crate::rig::{Setup, Weather, ms, secs, simulate, tag};

const PING: &str = "PING\r\n";
const PONG: &str = "+PONG\r\n";

struct Client {
    connection: Connection,
    /// What the client has sent, and the connection has not read.
    unread: BytesMut,
    has_finished_sending: bool,
    /// How many more bytes the client takes.
    room: usize,
    received: String,
    writes: usize,
}

impl Client {
    fn connect(service: &Arc<Service>) -> Self {
        Self {
            connection: Connection::new(Session::open(service, "client".into()).unwrap()),
            unread: BytesMut::new(),
            has_finished_sending: false,
            room: usize::MAX,
            received: String::new(),
            writes: 0,
        }
    }

    fn that_does_not_read(service: &Arc<Service>) -> Self {
        Self {
            room: 0,
            ..Self::connect(service)
        }
    }

    fn send(&mut self, text: &str) {
        self.unread.extend_from_slice(text.as_bytes());
    }

    /// Acts as the driver for one turn, and returns what ended it.
    fn turn(&mut self) -> Action {
        loop {
            match self
                .connection
                .next_action(&mut Context::from_waker(Waker::noop()))
            {
                Action::Read if self.unread.is_empty() && !self.has_finished_sending => {
                    self.connection.on_read_blocked();
                }
                Action::Read => self.let_read(),
                Action::Write if self.room == 0 => self.connection.on_write_blocked(),
                Action::Write => self.let_write(),
                Action::Flush => self.connection.on_flushed(),
                end => return end,
            }
        }
    }

    /// Takes turns until the connection waits or closes.
    fn settle(&mut self) -> Action {
        loop {
            let end = self.turn();
            if end != Action::Yield {
                return end;
            }
        }
    }

    fn let_read(&mut self) {
        let mut buffer = self.connection.read_buffer();
        let bytes = buffer.remaining_mut().min(self.unread.len());
        buffer.put_slice(&self.unread[..bytes]);
        drop(buffer);
        self.unread.advance(bytes);
        self.connection.on_read(bytes);
    }

    fn let_write(&mut self) {
        let unsent = self.connection.unsent();
        let bytes = unsent.len().min(self.room);
        self.received += str::from_utf8(&unsent[..bytes]).unwrap();
        self.room -= bytes;
        self.writes += 1;
        self.connection.on_written(bytes);
    }

    /// All that the client gets, once the connection has closed.
    fn into_all_received(self) -> String {
        self.received + str::from_utf8(&self.connection.into_unsent()).unwrap()
    }
}

fn with_service(story: impl AsyncFnOnce(Arc<Service>)) {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.machine.set_weather(Weather::Steady(ms(50)));
        story(service(node.issuer())).await;
    });
}

#[test]
fn a_batch_of_commands_is_answered_in_one_write() {
    with_service(async |service| {
        let mut client = Client::connect(&service);
        client.send("PING\r\nECHO a\r\nPING\r\nPI");
        assert_eq!(client.turn(), Action::Wait);
        assert_eq!(
            (&*client.received, client.writes),
            ("+PONG\r\n$1\r\na\r\n+PONG\r\n", 1)
        );
        client.send("NG\r\n");
        client.has_finished_sending = true;
        assert_eq!(client.turn(), Action::Close);
        assert_eq!(client.into_all_received().matches(PONG).count(), 3);
    });
}

#[test]
fn a_connection_with_endless_input_yields() {
    with_service(async |service| {
        let mut client = Client::connect(&service);
        // Few commands and short replies, so that only the reads can end a turn.
        client.send(&format!("PERSIST {}\r\n", "x".repeat(10_000)).repeat(100));
        assert_eq!(client.turn(), Action::Yield);
        assert!(!client.unread.is_empty());
        assert_eq!(client.settle(), Action::Wait);
        assert_eq!(client.received, ":0\r\n".repeat(100));
    });
}

#[test]
fn while_a_client_does_not_read_its_input_is_taken_but_not_run() {
    with_service(async |service| {
        let mut client = Client::that_does_not_read(&service);
        client.send(PING);
        assert_eq!(client.settle(), Action::Wait);
        client.send(&PING.repeat(100_000));
        assert_eq!(client.settle(), Action::Wait);
        assert!(client.unread.is_empty());
        assert_eq!(client.connection.unsent(), PONG.as_bytes());

        client.room = 3;
        assert_eq!(client.settle(), Action::Wait);
        assert_eq!(client.connection.unsent(), &PONG.as_bytes()[3..]);

        client.room = usize::MAX;
        assert_eq!(client.settle(), Action::Wait);
        assert!(client.received == PONG.repeat(100_001));
    });
}

#[test]
fn while_a_reply_waits_for_the_store_only_input_that_can_join_it_is_read() {
    with_service(async |service| {
        let mut client = Client::connect(&service);
        client.send("PING\r\nINCR cold\r\n");
        assert_eq!(client.settle(), Action::Wait);
        client.send(&format!("INCR other\r\n{}", PING.repeat(100)));
        assert_eq!((client.settle(), client.unread.len()), (Action::Wait, 0));
        client.send(PING);
        assert_eq!(client.settle(), Action::Wait);
        assert_eq!((&*client.received, client.unread.len()), (PONG, PING.len()));

        sleep(secs(1)).await;
        assert_eq!(client.settle(), Action::Wait);
        let expected = format!("+PONG\r\n:1\r\n:1\r\n{}", PONG.repeat(101));
        assert_eq!(client.received, expected);
    });
}

#[test]
fn a_client_that_does_not_read_holds_up_no_other_clients_change() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        node.incr("order").await.unwrap();
        node.machine.coordinator.set(Weather::Steady(ms(50)));
        let mut client = Client::that_does_not_read(&service(node.issuer()));
        client.send("SET new 1\r\nSET order 5000\r\n");
        client.settle();
        // The first reply is now stuck on its way, and the second waits for the other nodes.
        sleep(ms(10)).await;
        client.settle();
        let turns = async {
            for _ in 0..20 {
                sleep(ms(10)).await;
                client.settle();
            }
        };
        let (raised, ()) = tokio::join!(timeout(secs(1), node.raise("order", 9000)), turns);
        assert_eq!(raised, Ok(Ok(true)));
    });
}

#[test]
fn keys_reads_one_row_for_a_name_and_stops_when_its_client_has_gone() {
    simulate(Setup::default(), async |cluster| {
        let node = cluster.start(0).await;
        let rows = (0..30_000).map(|n| (tag(&format!("tag{n}")), TagRow::new(Default::default())));
        cluster.store.lock().data().rows.extend(rows);
        node.machine.store.set(Weather::Steady(secs(1)));
        let mut client = Client::connect(&service(node.issuer()));
        client.send("KEYS tag7\r\nKEYS nothing\r\nKEYS *\r\n");
        for _ in 0..25 {
            client.settle();
            sleep(ms(100)).await;
        }
        assert_eq!(client.received, "*1\r\n$4\r\ntag7\r\n*0\r\n");

        client.has_finished_sending = true;
        while client.settle() != Action::Close {
            sleep(ms(100)).await;
        }
        assert!(client.received.contains("has closed its side"));
    });
}

#[test]
fn draining_answers_what_has_arrived_and_nothing_later() {
    with_service(async |service| {
        let mut client = Client::connect(&service);
        // More than an ordinary turn reads.
        client.send(&format!("INCR cold\r\n{}", PING.repeat(100_000)));
        service.drain();
        assert_eq!(client.settle(), Action::Wait);
        client.send("ECHO late\r\n");
        sleep(secs(1)).await;
        assert_eq!(client.settle(), Action::Close);
        assert!(client.into_all_received() == format!(":1\r\n{}", PONG.repeat(100_000)));
    });
}

#[test]
fn draining_closes_an_idle_connection_and_waits_for_one_that_is_owed_a_reply() {
    with_service(async |service| {
        let mut idle = Client::connect(&service);
        let mut slow = Client::that_does_not_read(&service);
        slow.send(PING);
        service.drain();
        assert_eq!(
            (idle.settle(), slow.settle()),
            (Action::Close, Action::Wait)
        );
        slow.room = usize::MAX;
        assert_eq!(slow.settle(), Action::Close);
        assert_eq!(slow.into_all_received(), PONG);
    });
}

/// A client that is owed one reply, does not read it, and sends about `bytes` more.
fn holding(service: &Arc<Service>, bytes: usize) -> Client {
    let mut client = Client::that_does_not_read(service);
    client.send(PING);
    client.settle();
    client.send(&PING.repeat(bytes / PING.len()));
    client.settle();
    client
}

#[track_caller]
fn assert_evicted(mut client: Client) {
    assert_eq!(client.settle(), Action::Close);
    let received = client.into_all_received();
    let lines: Vec<_> = received.lines().collect();
    assert_eq!((lines.len(), lines[0]), (2, "+PONG"));
    assert!(
        lines[1].starts_with("-ERR too much unprocessed input"),
        "{received}"
    );
}

#[test]
fn a_connection_past_its_limit_on_input_is_evicted_after_the_replies_that_it_is_owed() {
    with_service(async |service| {
        assert_eq!(holding(&service, MAX_INPUT).settle(), Action::Wait);
        assert_evicted(holding(&service, MAX_INPUT + PING.len()));
    });
}

#[test]
fn past_the_limit_of_all_connections_the_largest_is_evicted() {
    with_service(async |service| {
        let large = holding(&service, MAX_INPUT);
        let mut small = holding(&service, MAX_TOTAL_INPUT - MAX_INPUT + 100);
        assert_evicted(large);
        assert_eq!(small.settle(), Action::Wait);
    });
}
