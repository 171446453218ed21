//! What a node may do with its coordinator, given what it knows of its store.

use super::{ClaimPermit, CommitError, Standing, StoreStatus};
use crate::store::ServerId;

/// Where the ceilings of worker IDs are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ceilings {
    /// In the store, so they are lost and doubted with it.
    InStore,
    InEtcd,
}

/// What one heartbeat has found.
pub struct Observed<'a> {
    /// Read before the coordinator was listed.
    pub store: &'a StoreStatus,
    pub ceilings: Ceilings,
    /// The database server that gave the listing.
    pub listed_on: &'a ServerId,
    /// Whether the listing has every ceiling that this node has written.
    pub ceilings_are_whole: bool,
    /// The database server that every node has had its chance to check.
    pub settled: Option<&'a ServerId>,
}

/// What the heartbeat may do next.
#[derive(Debug, PartialEq)]
pub struct Decision {
    /// Whether the node may report, and vouch, that it has checked the store as it was polled.
    pub has_checked: bool,
    /// What it may do about its worker IDs, if anything.
    pub permit: Option<ClaimPermit>,
}

pub fn decide(observed: &Observed<'_>) -> Decision {
    let Observed { store, .. } = observed;
    let server = &store.progress.server;
    let in_store = observed.ceilings == Ceilings::InStore;
    let has_checked = observed.ceilings_are_whole
        && store.standing != Standing::Unchecked
        && (!in_store || observed.listed_on == server);

    let trusted = match &store.unfinished_import {
        Some(reason) => ClaimPermit::ExtendOnly {
            reason: reason.clone(),
        },
        None => ClaimPermit::ClaimAndExtend,
    };
    let in_doubt = |reason| Some(ClaimPermit::InDoubt { reason });
    let permit = match &store.standing {
        _ if !in_store && observed.ceilings_are_whole => Some(trusted),
        _ if !has_checked => None,
        Standing::Unchecked | Standing::Outside(_) => None,
        Standing::InDoubt(reason) => in_doubt(reason.clone()),
        Standing::Trusted if observed.settled == Some(server) => Some(trusted),
        Standing::Trusted => in_doubt(CommitError::StoreChanged.into()),
    };
    Decision {
        has_checked,
        permit,
    }
}
