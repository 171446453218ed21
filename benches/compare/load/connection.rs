//! One connection's place in its script, and the replies that it still expects.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::link::Link;
use super::scan::Scanner;
use super::script::{Batch, Script};

/// A client that goes round a script and checks each reply.
pub struct Connection<'a> {
    pub link: Link,
    script: &'a Script,
    next_batch: usize,
    /// Each with the time from which its latency counts.
    in_flight: VecDeque<(&'a Batch, Instant)>,
    /// How far the oldest batch is answered: which token, and how many of it.
    token: usize,
    found: usize,
    /// The start of a reply that a read cut in two.
    partial: Vec<u8>,
    scanner: Scanner,
}

impl<'a> Connection<'a> {
    pub fn new(link: Link, script: &'a Script, first_batch: usize) -> Self {
        Self {
            link,
            script,
            next_batch: first_batch,
            in_flight: VecDeque::new(),
            token: 0,
            found: 0,
            partial: Vec::new(),
            scanner: script.scanner(),
        }
    }

    pub fn send(&mut self, since: Instant) -> Result<()> {
        let batch = &self.script.batches[self.next_batch % self.script.batches.len()];
        self.next_batch += 1;
        self.in_flight.push_back((batch, since));
        Ok(self.link.send(&batch.fresh_keys.fill(&batch.request))?)
    }

    /// Reads once, and calls `answered` for each batch that this completes.
    pub fn receive(
        &mut self,
        buffer: &mut [u8],
        mut answered: impl FnMut(&Batch, Instant),
    ) -> Result<()> {
        let kept = self.partial.len();
        buffer[..kept].copy_from_slice(&self.partial);
        let length = kept + self.link.receive(&mut buffer[kept..])?;
        let mut input = &buffer[..length];
        while !input.is_empty() {
            ensure!(
                !self.in_flight.is_empty(),
                "a reply to no command: {}",
                input.escape_ascii()
            );
            let (batch, since) = self.in_flight[0];
            let (token, count) = &batch.replies[self.token];
            self.found += self.scanner.scan(token, count - self.found, &mut input)?;
            if self.found < *count {
                break;
            }
            (self.token, self.found) = (self.token + 1, 0);
            if self.token == batch.replies.len() {
                self.token = 0;
                self.in_flight.pop_front();
                answered(batch, since);
            }
        }
        input.clone_into(&mut self.partial);
        Ok(())
    }
}
