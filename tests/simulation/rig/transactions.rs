//! Scripts and `WATCH`, sent to one process through a real session and entered in the history.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use idgen::net::ConnectionLimit;
use idgen::redis::{self, Pause, Service, Session};
use idgen::resp::Replies;
use tokio::time::sleep;

use super::Process;
use crate::checker::{Moment, Order};
use crate::serial::{Transaction, Use};

/// Reads each key, and then adds its argument to it: by `INCRBY` if that is odd, or else by `SET`.
const READ_AND_ADD: &str = "local found = {} \
    for i, key in ipairs(KEYS) do \
        local value, count = redis.call('GET', key), tonumber(ARGV[i]) \
        found[i] = tonumber(value or 0) \
        if value and count % 2 == 1 then redis.call('INCRBY', key, count) \
        elseif count > 0 then redis.call('SET', key, found[i] + count) end \
    end \
    return found";

impl Process {
    pub fn session(&self) -> Session {
        let settings = redis::Settings {
            max_input_bytes: usize::MAX,
            max_total_input_bytes: usize::MAX,
            shown: Vec::new(),
        };
        let limit = ConnectionLimit::new(1);
        let service = Service::new(self.issuer(), Arc::default(), limit, settings);
        Session::open(&service, "client".into()).unwrap()
    }

    /// Sends inline commands, and returns the lines of the replies, or else the first error.
    pub async fn converse(
        &self,
        session: &mut Session,
        input: &str,
    ) -> Result<Vec<String>, String> {
        let mut input = input.as_bytes();
        let mut out = Replies::default();
        let run = poll_fn(|cx| match session.run(&mut input, &mut out, cx) {
            Pause::Waiting => Poll::Pending,
            pause => Poll::Ready(pause),
        });
        let pause = self.host(run).await.ok_or("the process ended")?;
        assert_eq!(pause, Pause::NeedsInput, "the replies must fit one turn");
        let text = String::from_utf8(out.bytes).unwrap();
        match text.lines().find(|line| line.starts_with('-')) {
            Some(error) => Err(error.into()),
            None => Ok(text.lines().map(String::from).collect()),
        }
    }

    /// A script that reads each tag and takes that many IDs after its value. Returns the values.
    pub async fn script(&self, takes: &[(&str, u64)]) -> Result<Vec<u64>, String> {
        let names = takes.iter().map(|(name, _)| name.to_string());
        let counts = takes.iter().map(|(_, count)| count.to_string());
        let words = names.chain(counts).collect::<Vec<_>>().join(" ");
        let request = format!("EVAL \"{READ_AND_ADD}\" {} {words}\n", takes.len());
        let asked = self.moment();
        let found = numbers(&self.converse(&mut self.session(), &request).await?);
        assert_eq!(found.len(), takes.len());
        let mut uses = Vec::new();
        for (&(name, count), &found) in takes.iter().zip(&found) {
            let left = found + count;
            if count > 0 {
                let ids: Vec<_> = (found + 1..=left).collect();
                self.enter(name, name.into(), order_after(found), asked, &ids);
            }
            let tag = name.into();
            uses.push(Use { tag, found, left });
        }
        self.enter_transaction(asked, uses);
        Ok(found)
    }

    /// Watches the tags, reads the first, and after a pause sets it to one more. Returns that
    /// number, unless a tag had moved.
    pub async fn check_and_set(
        &self,
        names: &[&str],
        pause: Duration,
    ) -> Result<Option<u64>, String> {
        let (first, all) = (names[0], names.join(" "));
        let session = &mut self.session();
        self.converse(session, &format!("WATCH {all}\n")).await?;
        sleep(pause).await;
        let read = self.converse(session, &format!("GET {first}\n")).await?;
        let id = numbers(&read)[0] + 1;
        sleep(pause).await;

        let asked = self.moment();
        let exec = format!("MULTI\nMGET {all}\nSET {first} {id}\nEXEC\n");
        let found = numbers(&self.converse(session, &exec).await?);
        if found.is_empty() {
            return Ok(None);
        }
        self.enter(first, first.into(), order_after(id - 1), asked, &[id]);
        let used = |(&name, found): (&&str, u64)| Use {
            tag: name.into(),
            found,
            left: if name == first { id } else { found },
        };
        self.enter_transaction(asked, names.iter().zip(found).map(used).collect());
        Ok(Some(id))
    }

    fn enter_transaction(&self, asked: Moment, uses: Vec<Use>) {
        let answered = self.moment();
        tracing::info!(process = self.id, "{uses:?} at {asked:?}..{answered:?}");
        self.cluster.history.lock().transactions.push(Transaction {
            asked,
            answered,
            uses,
        });
    }
}

/// A client that finds no key chooses the first number itself, whatever the tag's `START`.
fn order_after(found: u64) -> Order {
    if found == 0 {
        Order::None
    } else {
        Order::Rising
    }
}

/// The integers and the values among some replies' lines. A key that is absent counts as 0.
fn numbers(lines: &[String]) -> Vec<u64> {
    let number = |line: &String| match line.as_str() {
        "$-1" => Some(0),
        line => line.trim_start_matches(':').parse().ok(),
    };
    lines.iter().filter_map(number).collect()
}
