//! The IDs that a node has leased for one tag and not yet issued, as ordinals.
//!
//! Whatever leaves the buffer is above whatever left before, and never comes back.

use std::ops::Range;

use smallvec::SmallVec;

/// The segments that a node holds of one tag. They increase, with gaps between them.
#[derive(Debug)]
pub struct Buffer {
    /// What is left of the segment that was last taken from. Its start moves only by a take, so
    /// the ordinal before it is the last one taken.
    current: Range<u64>,
    later: Option<Box<Later>>,
}

/// The segments after the current one. None is empty, and most tags have none.
#[derive(Debug, Default)]
struct Later(Vec<Range<u64>>);

impl Default for Buffer {
    fn default() -> Self {
        Self {
            current: 1..1,
            later: None,
        }
    }
}

impl Buffer {
    #[inline]
    pub fn len(&self) -> u64 {
        length(&self.current) + self.later().iter().map(length).sum::<u64>()
    }

    /// The last ordinal that was taken, or 0.
    #[inline]
    pub fn last_taken(&self) -> u64 {
        self.current.start - 1
    }

    /// `0..0` if the buffer is empty.
    pub fn highest_segment(&self) -> Range<u64> {
        self.segments().last().unwrap_or_default()
    }

    pub fn contains(&self, ordinal: u64) -> bool {
        self.segments().any(|segment| segment.contains(&ordinal))
    }

    pub fn add(&mut self, segment: Range<u64>) {
        if segment.is_empty() {
            return;
        }
        let later = self.later.as_mut().and_then(|later| later.0.last_mut());
        let highest = later.unwrap_or(&mut self.current);
        assert!(
            highest.end <= segment.start,
            "a lease overlaps the buffer, or IDs that were issued"
        );
        if highest.end == segment.start {
            highest.end = segment.end;
        } else {
            self.later.get_or_insert_default().0.push(segment);
        }
    }

    /// Up to `wanted` consecutive ordinals, which must be at least 1; `None` if the buffer is empty.
    #[inline]
    pub fn take(&mut self, wanted: u64) -> Option<Range<u64>> {
        if self.current.is_empty() {
            self.move_on_to(1)?;
        }
        let start = self.current.start;
        self.current.start += wanted.min(length(&self.current));
        Some(start..self.current.start)
    }

    /// Exactly `count` consecutive ordinals, if one segment has them.
    #[inline]
    pub fn take_consecutive(&mut self, count: u64) -> Option<Range<u64>> {
        if length(&self.current) < count {
            self.move_on_to(count)?;
        }
        self.take(count)
    }

    /// Removes what is not `allowed`. Returns the part of the highest segment that was above it.
    pub fn keep_within(&mut self, allowed: Range<u64>) -> Option<Range<u64>> {
        let highest = self.highest_segment();
        let segments: SmallVec<[_; 2]> = self.segments().collect();
        self.clear();
        for segment in segments {
            self.add(segment.start.max(allowed.start)..segment.end.min(allowed.end));
        }
        let above = highest.start.max(allowed.end)..highest.end;
        (!above.is_empty()).then_some(above)
    }

    /// Removes the highest segment.
    pub fn pop(&mut self) -> Option<Range<u64>> {
        let highest = self.highest_segment();
        self.keep_within(0..highest.start)
    }

    pub fn clear(&mut self) {
        self.current.end = self.current.start;
        self.later = None;
    }

    /// Makes the first later segment with `count` ordinals the current one. The segments before it
    /// are discarded, since issuing them afterwards would go backwards.
    #[cold]
    fn move_on_to(&mut self, count: u64) -> Option<()> {
        let later = &mut self.later.as_mut()?.0;
        let index = later.iter().position(|segment| length(segment) >= count)?;
        self.current = later.drain(..=index).next_back()?;
        self.later.take_if(|later| later.0.is_empty());
        Some(())
    }

    fn segments(&self) -> impl Iterator<Item = Range<u64>> {
        let all = std::iter::once(&self.current).chain(self.later());
        all.filter(|segment| !segment.is_empty()).cloned()
    }

    #[inline]
    fn later(&self) -> &[Range<u64>] {
        self.later.as_ref().map_or(&[], |later| &later.0)
    }
}

#[inline]
fn length(segment: &Range<u64>) -> u64 {
    segment.end - segment.start
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer() -> Buffer {
        let mut buffer = Buffer::default();
        for segment in [1..4, 0..0, 11..14, 14..21] {
            buffer.add(segment);
        }
        buffer
    }

    #[test]
    fn adjacent_segments_merge_and_a_take_stops_at_a_gap() {
        let mut buffer = buffer();
        assert_eq!((buffer.len(), buffer.highest_segment()), (13, 11..21));
        assert_eq!(
            [2, 5, 20, 1].map(|wanted| buffer.take(wanted)),
            [Some(1..3), Some(3..4), Some(11..21), None]
        );
    }

    #[test]
    fn a_consecutive_run_discards_the_remainder_that_it_skips() {
        let mut buffer = buffer();
        assert_eq!(buffer.take_consecutive(11), None);
        assert_eq!(buffer.len(), 13);
        assert_eq!(buffer.take_consecutive(10), Some(11..21));
        assert_eq!(buffer.take(1), None);
    }

    #[test]
    fn a_floor_and_a_maximum_trim_both_ends() {
        let mut buffer = buffer();
        assert_eq!(buffer.keep_within(4..21), None);
        assert_eq!(buffer.keep_within(4..13), Some(13..21));
        assert_eq!(
            [9, 9].map(|wanted| buffer.take(wanted)),
            [Some(11..13), None]
        );
    }

    #[test]
    fn only_a_take_moves_the_last_ordinal_taken() {
        let mut buffer = buffer();
        assert_eq!((buffer.take(1), buffer.last_taken()), (Some(1..2), 1));
        buffer.keep_within(3..21);
        assert_eq!((buffer.pop(), buffer.last_taken()), (Some(11..21), 1));
        assert_eq!((buffer.take(9), buffer.last_taken()), (Some(3..4), 3));
    }

    #[test]
    #[should_panic = "were issued"]
    fn a_lease_of_issued_ids_stops_the_node() {
        let mut buffer = buffer();
        buffer.take(2);
        buffer.clear();
        buffer.add(2..10);
    }

    #[test]
    #[should_panic = "overlaps"]
    fn a_lease_that_overlaps_stops_the_node() {
        buffer().add(20..30);
    }
}
