//! What a node may do with its coordinator, given what it knows of its store.

use super::{CommitError, Standing, StoreStatus};
use crate::store::{ServerId, StoreError};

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

/// What a node may do about its worker IDs, given the state of the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimPermit {
    /// Everything.
    ClaimAndExtend,
    /// Keep the worker IDs held, but take no other. A request that needs one gets `reason`.
    ExtendOnly { reason: StoreError },
    /// As `ExtendOnly`, but only for a worker ID whose ceiling was more than two minutes ahead at
    /// the first of an unbroken row of these permits.
    InDoubt { reason: StoreError },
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failover::Progress;

    fn reason() -> StoreError {
        StoreError::Unavailable("a reason".into())
    }

    /// Decides for a trusted store on a settled server, as `change` leaves them.
    fn decide_after(change: impl FnOnce(&mut StoreStatus, &mut Observed<'_>)) -> Decision {
        let server = ServerId("one".into());
        let mut store = StoreStatus {
            standing: Standing::Trusted,
            progress: Progress {
                server: server.clone(),
                ..Progress::default()
            },
            ..StoreStatus::default()
        };
        let mut observed = Observed {
            store: &StoreStatus::default(),
            ceilings: Ceilings::InStore,
            listed_on: &server,
            ceilings_are_whole: true,
            settled: Some(&server),
        };
        change(&mut store, &mut observed);
        decide(&Observed {
            store: &store,
            ..observed
        })
    }

    #[test]
    fn a_worker_id_is_claimed_only_from_a_trusted_store_on_a_settled_server() {
        let permit = |change: fn(&mut StoreStatus, &mut Observed<'_>)| decide_after(change).permit;
        assert_eq!(permit(|_, _| {}), Some(ClaimPermit::ClaimAndExtend));
        assert_eq!(
            permit(|store, _| store.standing = Standing::InDoubt(reason())),
            Some(ClaimPermit::InDoubt { reason: reason() })
        );
        assert_eq!(
            permit(|store, _| store.unfinished_import = Some(reason())),
            Some(ClaimPermit::ExtendOnly { reason: reason() })
        );
        let unsettled = permit(|_, observed| observed.settled = None);
        assert!(matches!(unsettled, Some(ClaimPermit::InDoubt { .. })));
    }

    #[test]
    fn nothing_is_vouched_for_or_written_before_both_tasks_have_checked_one_server() {
        let unchecked = Decision {
            has_checked: false,
            permit: None,
        };
        assert_eq!(
            decide_after(|store, _| store.standing = Standing::Unchecked),
            unchecked
        );
        assert_eq!(
            decide_after(|store, _| store.progress.server.0 = "two".into()),
            unchecked
        );
        assert_eq!(
            decide_after(|_, observed| observed.ceilings_are_whole = false),
            unchecked
        );
    }

    #[test]
    fn ceilings_in_etcd_are_not_doubted_with_the_store() {
        let decision = decide_after(|store, observed| {
            store.standing = Standing::InDoubt(reason());
            (observed.ceilings, observed.settled) = (Ceilings::InEtcd, None);
        });
        assert_eq!(decision.permit, Some(ClaimPermit::ClaimAndExtend));
    }
}
