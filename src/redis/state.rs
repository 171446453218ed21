//! The part of a session that commands change.

use std::sync::Arc;

use bytes::BytesMut;
use tokio_util::sync::CancellationToken;

use super::atomic::ReplyBudget;
use super::clients::Client;
use super::handlers::watch::Watches;
use super::prefetcher::Prefetcher;
use super::table::{Command, Overlap};
use crate::access::{Login, Users};
use crate::issue::Issuer;
use crate::node::slots::{Slot, SlotMap, Slots};

/// What one connection's commands leave for those that follow.
pub struct State {
    pub client: Arc<Client>,
    pub issuer: Issuer,
    /// `None` until the connection has authenticated. Only [`Self::set_login`] changes it.
    pub login: Option<Login>,
    pub transaction: Option<Transaction>,
    pub watches: Option<Watches>,
    /// Set by the first script.
    pub reply_budget: Option<ReplyBudget>,
    /// The requests that `EXEC` has released, until the session takes them.
    pub to_execute: Option<BytesMut>,
    /// No more commands run, and the connection closes after the last reply.
    pub closing: bool,
    pub prefetcher: Prefetcher,
    /// Set on the cluster port.
    pub slots: Option<Arc<Slots>>,
    /// Cancelled once the client has closed its side. Few connections need one.
    pub input_ended: Option<CancellationToken>,
}

impl State {
    #[inline]
    pub fn is_authenticated(&self) -> bool {
        self.login.is_some()
    }

    /// Which earlier commands may still be waiting if this one comes next.
    #[inline]
    pub fn overlap_of(&self, command: &Command) -> Overlap {
        match self.transaction {
            // It is only queued.
            Some(_) if !command.never_queued => Overlap::Any,
            // Such an `EXEC` runs the whole queue itself.
            Some(_) if self.watches.is_some() => Overlap::None,
            _ => command.overlap,
        }
    }

    /// Acts as the login's user from now on, or as nobody.
    pub fn set_login(&mut self, login: Option<Login>) {
        let user = login.as_ref().map(Login::user);
        self.client.set_user(user.clone());
        self.issuer.become_user(user.unwrap_or_default());
        self.login = login;
    }

    /// Takes on what a reload has made of this connection's user.
    #[inline]
    pub fn follow_reload(&mut self, users: &Users) {
        if let Some(login) = &self.login
            && !users.is_current(login)
        {
            self.set_login(users.renew(login));
            if self.login.is_none() {
                // Otherwise the `AUTH` that could mend the connection would be queued.
                self.transaction = None;
            }
        }
    }
}

/// The commands that have been queued since `MULTI`.
#[derive(Default)]
pub struct Transaction {
    /// The requests' own bytes.
    pub queued: BytesMut,
    pub commands: usize,
    /// A command could not be queued, so none will run.
    pub aborted: bool,
    /// On the cluster port, the slot of the commands' keys.
    pub slot: Option<Slot>,
}

impl State {
    /// The map in use, if this connection is to the cluster port.
    pub fn slot_map(&self) -> Option<Arc<SlotMap>> {
        Some(self.slots.as_ref()?.current().map)
    }

    /// The port's mode, as Redis names it.
    pub fn mode(&self) -> &'static str {
        match self.slots {
            Some(_) => "cluster",
            None => "standalone",
        }
    }
}
