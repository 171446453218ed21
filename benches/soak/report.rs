//! What the soak measures, and its verdict.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::Server;
use testkit::cluster::{Cluster, Fault, Load, Tally};

use crate::documents::Documents;

/// What an allocator's luck can account for.
const MEMORY_SLACK_MIB: u64 = 3;

/// A node opens its connections to the store and to etcd as it comes to need them.
const DESCRIPTOR_SLACK: u64 = 6;

/// What the soak has seen so far.
pub struct Report {
    seed: u64,
    goal: u64,
    began: Instant,
    faults: BTreeMap<String, u64>,
    slowest_recovery: Duration,
    jobs: BTreeMap<&'static str, Tally>,
    /// Of the lasting node, once a second between faults.
    memory_mib: Vec<u64>,
    descriptors_before: u64,
}

/// The node that lives through the whole run, and so would show a leak.
fn lasting_node(cluster: &Cluster) -> &Server {
    &cluster.nodes[0].server
}

impl Report {
    /// Before the load begins.
    pub fn new(cluster: &Cluster, seed: u64, goal: u64) -> Self {
        Self {
            seed,
            goal,
            began: Instant::now(),
            faults: BTreeMap::new(),
            slowest_recovery: Duration::ZERO,
            jobs: BTreeMap::new(),
            memory_mib: Vec::new(),
            descriptors_before: idle_descriptors(lasting_node(cluster)),
        }
    }

    pub fn sample(&mut self, cluster: &Cluster) {
        self.memory_mib.push(lasting_node(cluster).rss_mib());
    }

    pub fn recovered(&mut self, faults: &[Fault], after: Duration, load: &Load) {
        for fault in faults {
            let kind = format!("{fault:?}")
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect();
            *self.faults.entry(kind).or_default() += 1;
        }
        self.slowest_recovery = self.slowest_recovery.max(after);
        let (cost, mib) = (self.collect(load), self.memory_mib.last().unwrap());
        println!("all served {after:.1?} later; {cost}; {mib} MiB");
    }

    /// Prints the report, and returns whether every goal was met.
    pub fn close(
        mut self,
        cluster: &Cluster,
        load: Load,
        documents: &Documents,
        finished: bool,
    ) -> bool {
        self.collect(&load);
        let (mut record, elapsed, lasting_node) =
            (load.stop(), self.began.elapsed(), lasting_node(cluster));
        println!(
            "\nseed {}, {elapsed:.0?}, faults: {:?}",
            self.seed, self.faults
        );
        for (job, tally) in &self.jobs {
            println!("{job}: {tally}");
            for (text, count) in &tally.errors {
                println!("    {count} x {text}");
            }
        }
        println!(
            "the record holds {} runs; node 0 used {:.0?} of CPU\n",
            record.runs(),
            lasting_node.cpu_time()
        );
        // A cluster that has not recovered would not answer the audit.
        let audit = if finished {
            documents.audit(cluster, &mut record)
        } else {
            (false, "the gapless keys were not audited".into())
        };
        for violation in &record.violations {
            println!("{violation}");
        }

        // The first quarter is the warm-up.
        let memory = [1, 2, 3].map(|quarter| self.median_memory(quarter));
        let (before, after) = (self.descriptors_before, idle_descriptors(lasting_node));
        let verdicts = [
            (
                finished,
                format!(
                    "every fault passed unaided, in {:.1?} at most",
                    self.slowest_recovery
                ),
            ),
            (
                record.ids >= self.goal,
                format!("{} distinct IDs, for a goal of {}", record.ids, self.goal),
            ),
            (
                record.violations.is_empty(),
                "no ID repeated, out of order or missing from its reply; no key with two numbers"
                    .into(),
            ),
            audit,
            (
                memory[2] <= memory[0] + MEMORY_SLACK_MIB,
                format!("node 0's memory is flat: {memory:?} MiB in the last three quarters"),
            ),
            (
                after <= before + DESCRIPTOR_SLACK,
                format!("node 0 leaks no descriptors: {before} before the load, {after} after it"),
            ),
        ];
        for (met, claim) in &verdicts {
            println!("{}  {claim}", if *met { "ok  " } else { "MISS" });
        }
        verdicts.iter().all(|(met, _)| *met)
    }

    /// Returns the sum of what is new.
    fn collect(&mut self, load: &Load) -> Tally {
        let mut sum = Tally::default();
        for (job, tally) in load.take_tallies() {
            self.jobs.entry(job).or_default().add(&tally);
            sum.add(&tally);
        }
        sum
    }

    fn median_memory(&self, quarter: usize) -> u64 {
        let count = self.memory_mib.len();
        let mut samples = self.memory_mib[count * quarter / 4..count * (quarter + 1) / 4].to_vec();
        samples.sort();
        samples[samples.len() / 2]
    }
}

/// The fewest within a second, since some are open only for a moment.
fn idle_descriptors(node: &Server) -> u64 {
    let count = |_| {
        sleep(Duration::from_millis(100));
        node.descriptors()
    };
    (0..10).map(count).min().unwrap()
}
