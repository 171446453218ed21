//! The part of a session that commands change.

use std::sync::Arc;

use bytes::BytesMut;

use super::Client;
use super::prefetcher::Prefetcher;

pub struct State {
    pub client: Arc<Client>,
    pub authenticated: bool,
    pub transaction: Option<Transaction>,
    /// Set by `EXEC`, for the session to take.
    pub to_execute: Option<BytesMut>,
    pub closing: bool,
    pub prefetcher: Prefetcher,
    /// Since the turn began, so that the shared counters move once a turn.
    pub issued: [u64; 3],
    pub commands: u64,
}

#[derive(Default)]
pub struct Transaction {
    /// The requests' own bytes.
    pub queued: BytesMut,
    pub commands: usize,
    /// A command could not be queued, so none will run.
    pub spoiled: bool,
}

impl State {
    pub fn new(client: Arc<Client>, authenticated: bool) -> Self {
        let (transaction, to_execute, closing, prefetcher, issued, commands) = Default::default();
        Self {
            client,
            authenticated,
            transaction,
            to_execute,
            closing,
            prefetcher,
            issued,
            commands,
        }
    }
}
