//! Decides what to do next about one layout's worker ID. It reads no clock and does no IO.

use std::time::Duration;

use super::{OnRollback, SnowflakeError};
use crate::failover::ClaimPermit;
use crate::store::StoreError;

/// A node takes over a worker ID only once its ceiling has passed. With a ceiling this far ahead
/// when a doubt began, nobody can have done so in a commit that the store has lost.
pub const SAFE_LEAD_IN_DOUBT: Duration = Duration::from_secs(2 * 60);

/// The worker ID that a node holds for a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It has none, and no request has wanted one.
    Unwanted,
    /// It has none, and needs one.
    Wanted,
    /// The ceiling is far enough ahead.
    Ample,
    /// The ceiling is due to be extended.
    Due,
    /// The ceiling is due, but a commit that the store has lost may have given the ID away.
    DueButDoubtful,
}

/// Everything that the decision rests on.
pub struct Situation<'a> {
    pub permit: &'a ClaimPermit,
    pub holding: Holding,
    /// Why no snowflake may be made at the time that the clock shows, if that is so.
    pub clock_fault: Option<SnowflakeError>,
    /// Why no worker ID could be claimed, if none is free.
    pub none_free: Option<SnowflakeError>,
    pub on_rollback: OnRollback,
}

/// The one thing to do at a renewal.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Claim,
    Extend,
    /// Give up the worker ID held, and claim another whose ceiling is behind the clock.
    Switch,
    /// Requests that need a new ceiling fail at once.
    Refuse(SnowflakeError),
    /// Requests that need a new ceiling wait, and fail with this reason at their deadline.
    AwaitPermit(StoreError),
    Nothing,
}

impl Situation<'_> {
    pub fn next_action(self) -> Action {
        let if_permitted = |action| match self.permit {
            ClaimPermit::ClaimAndExtend => action,
            ClaimPermit::ExtendOnly { reason } | ClaimPermit::InDoubt { reason } => {
                Action::AwaitPermit(reason.clone())
            }
        };
        if let Some(fault) = self.clock_fault {
            let can_switch = matches!(fault, SnowflakeError::ClockBehind(_))
                && self.on_rollback == OnRollback::Switch
                && self.none_free.is_none();
            return if can_switch {
                if_permitted(Action::Switch)
            } else {
                Action::Refuse(fault)
            };
        }
        match self.holding {
            Holding::Unwanted | Holding::Ample => Action::Nothing,
            Holding::Wanted => if_permitted(self.none_free.map_or(Action::Claim, Action::Refuse)),
            Holding::Due => Action::Extend,
            Holding::DueButDoubtful => if_permitted(Action::Extend),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason() -> StoreError {
        StoreError::Unavailable("an import is unfinished".into())
    }

    fn situation(permit: &ClaimPermit, holding: Holding) -> Situation<'_> {
        Situation {
            permit,
            holding,
            clock_fault: None,
            none_free: None,
            on_rollback: OnRollback::Switch,
        }
    }

    #[test]
    fn without_a_full_permit_only_a_worker_id_that_is_surely_held_is_extended() {
        let (full, limited) = (
            ClaimPermit::ClaimAndExtend,
            ClaimPermit::InDoubt { reason: reason() },
        );
        let wait = Action::AwaitPermit(reason());
        for (holding, with_full, with_limited) in [
            (Holding::Unwanted, Action::Nothing, Action::Nothing),
            (Holding::Wanted, Action::Claim, wait.clone()),
            (Holding::Ample, Action::Nothing, Action::Nothing),
            (Holding::Due, Action::Extend, Action::Extend),
            (Holding::DueButDoubtful, Action::Extend, wait.clone()),
        ] {
            assert_eq!(situation(&full, holding).next_action(), with_full);
            assert_eq!(situation(&limited, holding).next_action(), with_limited);
        }
    }

    #[test]
    fn a_switch_needs_the_setting_a_free_worker_id_and_a_full_permit() {
        let behind = SnowflakeError::ClockBehind(Duration::from_secs(60));
        let stepped_back = |permit| Situation {
            clock_fault: Some(behind.clone()),
            ..situation(permit, Holding::Due)
        };
        let full = ClaimPermit::ClaimAndExtend;
        let limited = ClaimPermit::ExtendOnly { reason: reason() };
        assert_eq!(stepped_back(&full).next_action(), Action::Switch);
        assert_eq!(
            stepped_back(&limited).next_action(),
            Action::AwaitPermit(reason())
        );
        let not_wanted = Situation {
            on_rollback: OnRollback::Refuse,
            ..stepped_back(&full)
        };
        assert_eq!(not_wanted.next_action(), Action::Refuse(behind.clone()));
        let none_free = Situation {
            none_free: Some(SnowflakeError::Overloaded("js".into())),
            ..stepped_back(&full)
        };
        assert_eq!(none_free.next_action(), Action::Refuse(behind.clone()));
    }
}
