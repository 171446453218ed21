//! The documents that a gapless tag numbers, and the audit of their numbers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use testkit::cluster::{Ask, Cluster, Record, Run};
use testkit::eventually;

pub const TAG: &str = "document";

/// A document is asked for again while it is among this many of the latest.
const RECENT: u64 = 20;

/// How many documents all the clients have made. A document's key is its place among them.
#[derive(Clone, Default)]
pub struct Documents(Arc<AtomicU64>);

impl Documents {
    /// A new document, one that another client may be asking for at this moment, and any one.
    pub fn asks(&self) -> [Ask; 3] {
        let new = self.0.fetch_add(1, Ordering::Relaxed);
        let recent = rand::random_range(new.saturating_sub(RECENT)..=new);
        [new, recent, rand::random_range(0..=new)].map(|place| Ask::numbered(TAG, &key(place)))
    }

    /// Once the load has stopped, asks again for each document that got no answer, as its owner
    /// would. Then returns whether there is no hole, and the store's table agrees with the clients.
    pub fn audit(&self, cluster: &Cluster, record: &mut Record) -> (bool, String) {
        let count = self.0.load(Ordering::Relaxed);
        let mut unanswered: Vec<_> = (0..count).map(key).collect();
        unanswered.retain(|key| !record.numbers.contains_key(&(TAG.into(), key.clone())));
        let retried = unanswered.len();
        let mut client = cluster.nodes[0].server.client();
        eventually("every document has its number", || {
            let requests = unanswered.iter().map(|key| ["IDGEN.SEG", TAG, "KEY", key]);
            let mut replies = client.pipeline(requests).into_iter();
            unanswered.retain(|key| {
                let reply = replies.next().unwrap();
                if !reply.is_error() {
                    let (first, last) = (reply.id().into(), reply.id().into());
                    record.add_numbered(TAG, key, Run { first, last });
                }
                reply.is_error()
            });
            unanswered.is_empty()
        });

        let query = format!("SELECT document_key, number FROM idgen_key WHERE tag = '{TAG}'");
        let rows = cluster.deployment.session().sql(&query);
        let entry = |row: &Vec<String>| ((TAG.into(), row[0].clone()), row[1].parse().unwrap());
        let stored: HashMap<_, _> = rows.iter().map(entry).collect();
        let (highest, holes) = (record.highest(TAG), record.missing(TAG));
        let is_whole = highest == count.into() && holes == 0 && rows.len() == stored.len();
        let claim = format!(
            "{count} keys have the numbers up to {highest}, with {holes} holes, as the {} rows \
             of the store say; {retried} were first answered after the load",
            rows.len()
        );
        (is_whole && stored == record.numbers, claim)
    }
}

fn key(place: u64) -> String {
    format!("key-{place}")
}
