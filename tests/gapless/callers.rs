//! Callers that send each key until some node answers it, and check every answer.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use testkit::services::Session;
use testkit::{Client, PATIENCE, Reply, Request, eventually};

use crate::common::audit;

const CALLERS: usize = 6;
const NEW_KEYS_PER_PIPELINE: usize = 8;

/// A load on the tag `invoice`, for documents of 2027.
pub struct Callers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    nodes: Vec<SocketAddr>,
    answers: Mutex<BTreeMap<String, String>>,
    retries: AtomicU64,
    stop: AtomicBool,
}

impl Callers {
    pub fn start(nodes: Vec<SocketAddr>) -> Self {
        let shared = Arc::new(Shared {
            nodes,
            ..Shared::default()
        });
        let spawn = |caller| {
            let shared = shared.clone();
            thread::spawn(move || shared.call(caller))
        };
        let threads = (0..CALLERS).map(spawn).collect();
        let callers = Self { shared, threads };
        callers.advance();
        callers
    }

    pub fn answered(&self) -> usize {
        self.shared.answers.lock().len()
    }

    /// Waits until some more keys have been answered.
    pub fn advance(&self) {
        let goal = self.answered() + 500;
        eventually("more keys are answered", || {
            let has_failed = self.threads.iter().any(JoinHandle::is_finished);
            assert!(!has_failed, "a caller has failed");
            self.answered() >= goal
        });
    }

    /// Stops, and checks that the store has exactly the keys answered, with the numbers 1 to n.
    pub fn verify(self, store: &Session) {
        self.advance();
        self.shared.stop.store(true, Relaxed);
        for thread in self.threads {
            thread.join().unwrap();
        }
        let (answers, retries) = (self.shared.answers.lock(), &self.shared.retries);
        let count = answers.len();
        println!("{count} keys, {retries:?} retries");
        assert!(retries.load(Relaxed) > 0, "no fault reached a caller");

        let rows = store.sql("SELECT document_key, id FROM idgen_key ORDER BY number");
        assert_eq!(rows.len(), count);
        for (number, row) in (1..).zip(rows) {
            assert_eq!(row[1], format!("F-2027-{number:05}"));
            assert_eq!(answers.get(&row[0]), Some(&row[1]), "{}", row[0]);
        }
        let expected = format!("2027 1 {count} {count} 0");
        assert_eq!(audit(|query| store.sql(query)), [expected]);
    }
}

impl Shared {
    /// Two callers share each series of keys, and each pipeline also repeats an old key.
    fn call(&self, caller: usize) {
        let name = |index| format!("order-{}-{index}", caller / 2);
        let mut node = caller;
        for first in (0..).step_by(NEW_KEYS_PER_PIPELINE) {
            if self.stop.load(Relaxed) {
                return;
            }
            let indexes = (first..first + NEW_KEYS_PER_PIPELINE).chain([first * 9 / 10]);
            let mut keys: Vec<_> = indexes.map(name).collect();
            let began = Instant::now();
            loop {
                node = (node + 1) % self.nodes.len();
                if let Ok(replies) = send(self.nodes[node], &keys) {
                    let mut replies = replies.into_iter();
                    keys.retain(|key| !self.accept(key, replies.next().unwrap()));
                }
                if keys.is_empty() {
                    break;
                }
                assert!(began.elapsed() < PATIENCE, "no node answers {keys:?}");
                self.retries.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(20));
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Returns false if the key must be sent again.
    fn accept(&self, key: &str, reply: Reply) -> bool {
        if reply.is_error() {
            assert!(reply.error().starts_with("TRYAGAIN "), "{reply}");
            return false;
        }
        let earlier = self.answers.lock().insert(key.into(), reply.text());
        assert_eq!(earlier.unwrap_or(reply.text()), reply.text(), "{key}");
        true
    }
}

fn send(node: SocketAddr, keys: &[String]) -> io::Result<Vec<Reply>> {
    let mut client = Client::connect(node)?;
    let request = |key| format!("IDGEN.SEG invoice KEY {key} AT 2027-06-01").encode();
    client.try_send(keys.iter().flat_map(request).collect::<Vec<_>>())?;
    keys.iter().map(|_| client.try_read()).collect()
}
