//! The part of a session that commands change.

use std::sync::Arc;

use bytes::BytesMut;

use super::atomic::ReplyBudget;
use super::clients::Client;
use super::handlers::watch::Watches;
use super::prefetcher::Prefetcher;
use crate::issue::Issuer;

/// What one connection's commands leave for those that follow.
pub struct State {
    pub client: Arc<Client>,
    pub issuer: Issuer,
    pub authenticated: bool,
    pub transaction: Option<Transaction>,
    pub watches: Option<Watches>,
    /// Set by the first script.
    pub reply_budget: Option<ReplyBudget>,
    /// The requests that `EXEC` has released, until the session takes them.
    pub to_execute: Option<BytesMut>,
    /// No more commands run, and the connection closes after the last reply.
    pub closing: bool,
    pub prefetcher: Prefetcher,
}

/// The commands that have been queued since `MULTI`.
#[derive(Default)]
pub struct Transaction {
    /// The requests' own bytes.
    pub queued: BytesMut,
    pub commands: usize,
    /// A command could not be queued, so none will run.
    pub aborted: bool,
}
