//! A real node, for the targets that send it commands.

use std::future::poll_fn;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use idgen::clock::Clock;
use idgen::issue::{self, Issuer};
use idgen::model::Site;
use idgen::net::ConnectionLimit;
use idgen::node::{self, Deployment, Node, Parts};
use idgen::redis::{self, Pause, Service, Session};
use idgen::resp::{Limits, Parser, Replies};
use idgen::store::Table;
use idgen::store::sql::{self, StoreUrl};
use redis_protocol::resp3::decode::complete::decode;
use tokio::runtime::{Builder, Runtime};

static RIG: LazyLock<(Runtime, Arc<Service>)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let service = runtime.block_on(start());
    (runtime, service)
});

async fn start() -> Arc<Service> {
    let url = StoreUrl::sqlite(&tempfile::tempdir().unwrap().keep().join("fuzz.db"));
    let store = sql::Settings {
        url,
        table: Table::Idgen,
        allow_unsafe: Vec::new(),
        connections: 4,
    };
    let mut node_settings = node::Settings::default();
    node_settings.segments.max_tags = 64;
    let parts = Parts {
        deployment: Deployment::create(&store, None, Site::ONLY).await.unwrap(),
        settings: node_settings,
        clock: Clock::system(),
        rng: rand::make_rng(),
        host: "host".into(),
        address: "address".into(),
        advertised: None,
    };
    let (node, driver) = Node::start(parts).await.unwrap();
    tokio::spawn(driver.run(Default::default()));
    let settings = redis::Settings {
        max_input_bytes: 1 << 20,
        max_total_input_bytes: 1 << 20,
        shown: Vec::new(),
    };
    let issuer = Issuer::new(node, issue::Settings { max_count: 300 });
    Service::new(issuer, Arc::default(), ConnectionLimit::new(1), settings)
}

/// All the replies, and why the session stopped.
async fn converse(service: &Arc<Service>, mut input: &[u8]) -> (Vec<u8>, Pause) {
    let mut session = Session::open(service, String::new()).unwrap();
    let mut out = Replies::default();
    let mut sent = Vec::new();
    loop {
        let pause = poll_fn(|cx| match session.run(&mut input, &mut out, cx) {
            Pause::Waiting => Poll::Pending,
            pause => Poll::Ready(pause),
        });
        let pause = pause.await;
        sent.append(&mut out.bytes);
        if pause != Pause::TurnOver {
            return (sent, pause);
        }
    }
}

fn count_commands(mut input: &[u8]) -> usize {
    let mut parser = Parser::default();
    let mut count = 0;
    while let Ok(Some(request)) = parser.parse(input, Limits::Authenticated) {
        count += usize::from(!request.is_empty());
        input = &input[request.size()..];
    }
    count
}

/// Sends `data` on a new connection, and returns the replies once they are checked.
pub fn check_replies(data: &[u8]) -> Vec<u8> {
    // The reference decoder reads RESP3, which has all of RESP2 but its nil.
    let input = [b"HELLO 3\n", data].concat();
    let (sent, pause) = RIG.0.block_on(converse(&RIG.1, &input));
    if sent.windows(5).any(|bytes| bytes == b"$-1\r\n") {
        return sent;
    }
    // It also refuses a set of maps, which `COMMAND` has, as in Redis. So it gets sets as arrays.
    let as_array = |&byte| if byte == b'~' { b'*' } else { byte };
    let without_sets: Vec<u8> = sent.iter().map(as_array).collect();
    let (mut rest, mut replies) = (&without_sets[..], 0);
    while !rest.is_empty() {
        let (_, length) = decode(rest)
            .expect("a malformed reply")
            .expect("an unfinished reply");
        (rest, replies) = (&rest[length..], replies + 1);
    }
    assert!(pause == Pause::Closing || replies == count_commands(&input));
    sent
}
