//! Every way in which a tag's row changes. These run inside a transaction, with the row locked.
//!
//! 1. A lease is the IDs between the old `max_id` and the new.
//! 2. `max_id` falls only by [`give_back`], over IDs that their one holder has surrendered.
//! 3. `max_id` is never below the floor, and the floor never falls.

use std::ops::Range;

use super::{DrawRequest, step};
use crate::model::{Invalid, Options, Revision, Site, Tag, TagKind, TagRow, require};
use crate::store::StoreMeta;

/// A new row that begins `margin` IDs above both its start and its floor.
pub fn create_above(options: Options, floor: u64, margin: u64) -> TagRow {
    let mut row = TagRow::new(options);
    row.raise(floor);
    row.max_id = row.max_id.saturating_add(margin).min(Options::MAX_ID);
    if row.options.gapless {
        row.floor = row.max_id;
    }
    row
}

/// Refuses a tag or period with these options, if Redis has taken it over.
pub(super) fn check_not_exported(
    tag: &Tag,
    options: &Options,
    meta: &StoreMeta,
) -> Result<(), Invalid> {
    require!(
        !meta.exported || tag.is_period() || !options.is_plain_counter(),
        "this store's counters were exported to Redis, which issues them now; to come back, run \
         `idgen import` from that Redis"
    );
    Ok(())
}

/// Marks the row as changed, so that every node rereads it. The meta must be locked.
pub fn next_revision(row: &mut TagRow, meta: &mut StoreMeta) -> Revision {
    meta.revision.0 += 1;
    row.revision = meta.revision;
    row.revision
}

/// How many IDs a site can still lease above `max_id`.
pub fn remaining(max_id: u64, options: &Options, site: Site) -> u64 {
    site.ordinal(options.last_id())
        .saturating_sub(site.ordinal(max_id))
}

/// What one node needs of one tag, noted before the transaction begins.
#[derive(Debug)]
pub(super) struct LeaseRequest {
    pub waiting: Vec<DrawRequest>,
    pub buffered: u64,
    pub recent: u64,
    /// The node's own highest bound. No lease begins below it, whatever the store says.
    pub issued_or_held: u64,
}

/// Reserves IDs, and returns their ordinals. A period leases by its tag's options, `inherited`.
pub(super) fn lease(
    row: &mut TagRow,
    inherited: Option<&Options>,
    request: &LeaseRequest,
    site: Site,
) -> Range<u64> {
    if matches!(row.options.form, TagKind::Formatted(_)) {
        return 0..0;
    }
    row.max_id = row.max_id.max(request.issued_or_held);
    let options = inherited.unwrap_or(&row.options);
    let remaining = remaining(row.max_id, options, site);
    let mut size = 0;
    let mut available = remaining + request.buffered;
    for draw in &request.waiting {
        // A request that cannot be met leases nothing, so that it does not use up the tag.
        if draw.check_kind(options, site).is_ok() && draw.min_count() <= available {
            let share = draw.count.min(available);
            size += share;
            available -= share;
        }
    }
    if !options.strict && step::is_due(request.buffered, request.recent, options.step, || remaining)
    {
        size = size.max(step::size(request.recent, options.step, remaining));
    }
    size = size.min(remaining);
    let first = site.ordinal(row.max_id) + 1;
    if size > 0 {
        row.max_id = site.id(first + size - 1);
    }
    first..first + size
}

/// Returns unissued ordinals, if nobody has leased past them.
pub(super) fn give_back(row: &mut TagRow, unissued: &Range<u64>, site: Site) {
    if site.ordinal(row.max_id) + 1 == unissued.end && !row.options.gapless {
        row.max_id = site.id(unissued.start - 1).max(row.floor);
    }
}

/// Puts back what a node remembers and the store has forgotten.
pub fn restore(row: &mut Option<TagRow>, remembered: &TagRow) {
    let row = row.get_or_insert_with(|| remembered.clone());
    row.raise(remembered.floor);
    row.max_id = row.max_id.max(remembered.max_id);
    if remembered.revision > row.revision {
        (row.revision, row.options) = (remembered.revision, remembered.options.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::segment::Fill;

    fn lease_request(waiting: &[(Fill, u64)]) -> LeaseRequest {
        let waiting = waiting
            .iter()
            .map(|&(fill, count)| DrawRequest {
                count,
                fill,
                takes_text: false,
                at: None,
                creates: true,
            })
            .collect();
        LeaseRequest {
            waiting,
            buffered: 0,
            recent: 0,
            issued_or_held: 0,
        }
    }

    fn lease(row: &mut TagRow, request: &LeaseRequest, site: Site) -> Range<u64> {
        super::lease(row, None, request, site)
    }

    fn row(options: Options) -> TagRow {
        create_above(options, 0, 0)
    }

    #[test]
    fn a_lease_is_the_step_or_what_waiting_requests_need() {
        let mut row = row(Options {
            step: 10,
            ..Options::default()
        });
        assert_eq!(
            lease(&mut row, &lease_request(&[(Fill::Partial, 1)]), Site::ONLY),
            1..11
        );
        assert_eq!(
            lease(
                &mut row,
                &lease_request(&[(Fill::Partial, 7), (Fill::All, 500)]),
                Site::ONLY
            ),
            11..518
        );
        assert_eq!((row.max_id, row.options.step), (517, 10));
    }

    #[test]
    fn a_strict_tag_leases_only_what_is_queued() {
        let mut row = row(Options {
            strict: true,
            ..Options::default()
        });
        assert_eq!(
            lease(&mut row, &lease_request(&[(Fill::Partial, 3)]), Site::ONLY),
            1..4
        );
        assert!(lease(&mut row, &lease_request(&[]), Site::ONLY).is_empty());
    }

    #[test]
    fn a_lease_ends_at_max_and_an_impossible_request_takes_nothing() {
        let mut row = row(Options {
            max: 10,
            ..Options::default()
        });
        assert!(
            lease(
                &mut row,
                &lease_request(&[(Fill::Consecutive, 11)]),
                Site::ONLY
            )
            .is_empty()
        );
        assert_eq!(
            lease(
                &mut row,
                &lease_request(&[(Fill::All, 6), (Fill::All, 6)]),
                Site::ONLY
            ),
            1..7
        );
        assert_eq!(
            lease(&mut row, &lease_request(&[(Fill::Partial, 50)]), Site::ONLY),
            7..11
        );
        assert!(lease(&mut row, &lease_request(&[(Fill::Partial, 1)]), Site::ONLY).is_empty());
        assert_eq!(row.max_id, 10);
    }

    #[test]
    fn what_is_buffered_counts_towards_the_last_ids() {
        let mut row = TagRow {
            max_id: 6,
            ..row(Options {
                max: 10,
                ..Options::default()
            })
        };
        let needy = LeaseRequest {
            buffered: 3,
            ..lease_request(&[(Fill::All, 7)])
        };
        assert_eq!(lease(&mut row, &needy, Site::ONLY), 7..11);
    }

    #[test]
    fn a_site_starts_at_its_next_id() {
        let site = Site::new(2, 3).unwrap();
        let mut row = row(Options {
            start: 100,
            step: 2,
            ..Options::default()
        });
        let ids: Vec<_> = lease(&mut row, &lease_request(&[]), site)
            .map(|ordinal| site.id(ordinal))
            .collect();
        assert_eq!((ids, row.max_id), (vec![101, 104], 104));
    }

    #[test]
    fn a_lease_begins_above_what_the_node_holds() {
        let held = LeaseRequest {
            issued_or_held: 70,
            ..lease_request(&[])
        };
        assert_eq!(
            lease(&mut row(Options::default()), &held, Site::ONLY),
            71..1071
        );
    }

    #[test]
    fn giving_back_stops_at_a_later_lease_and_at_the_floor() {
        let after = |max_id, floor| {
            let mut row = TagRow {
                max_id,
                floor,
                ..row(Options::default())
            };
            give_back(&mut row, &(6..101), Site::ONLY);
            row.max_id
        };
        assert_eq!(
            [after(100, 0), after(101, 0), after(99, 0), after(100, 50)],
            [5, 101, 99, 50]
        );
    }

    #[test]
    fn restoring_only_raises_and_keeps_the_later_options() {
        let version = |max_id, floor, revision, step| TagRow {
            max_id,
            floor,
            revision: Revision(revision),
            options: Options {
                step,
                ..Options::default()
            },
        };
        let mut row = None;
        for (remembered, expected) in [
            (version(50, 9, 2, 20), version(50, 9, 2, 20)),
            (version(90, 0, 1, 10), version(90, 9, 2, 20)),
            (version(60, 40, 3, 30), version(90, 40, 3, 30)),
            (version(60, 40, 3, 99), version(90, 40, 3, 30)),
        ] {
            restore(&mut row, &remembered);
            assert_eq!(row, Some(expected));
        }
    }
}
