//! The IDs that a node has leased for one tag and not yet issued, as ordinals.
//!
//! Whatever leaves the buffer is above whatever left before, and never comes back.

use std::ops::Range;

use smallvec::SmallVec;

/// The segments that a node holds of one tag.
#[derive(Debug, Default)]
pub struct Buffer {
    /// Increasing, with gaps between them, and none empty.
    segments: SmallVec<[Range<u64>; 1]>,
}

impl Buffer {
    pub fn len(&self) -> u64 {
        self.segments
            .iter()
            .map(|segment| segment.end - segment.start)
            .sum()
    }

    /// `0..0` if the buffer is empty.
    pub fn highest_segment(&self) -> Range<u64> {
        self.segments.last().cloned().unwrap_or_default()
    }

    pub fn contains(&self, ordinal: u64) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.contains(&ordinal))
    }

    pub fn add(&mut self, segment: Range<u64>) {
        match self.segments.last_mut() {
            _ if segment.is_empty() => {}
            Some(last) if last.end == segment.start => last.end = segment.end,
            Some(last) => {
                assert!(last.end < segment.start, "a lease overlaps the buffer");
                self.segments.push(segment);
            }
            None => self.segments.push(segment),
        }
    }

    /// Up to `wanted` consecutive ordinals; `None` if the buffer is empty.
    pub fn take(&mut self, wanted: u64) -> Option<Range<u64>> {
        let first = self.segments.first_mut()?;
        let taken = first.start..first.start + wanted.min(first.end - first.start);
        first.start = taken.end;
        if first.is_empty() {
            self.segments.remove(0);
        }
        Some(taken)
    }

    /// Exactly `length` consecutive ordinals, if one segment has them. The segments before that
    /// one are discarded, since issuing them later would go backwards.
    pub fn take_consecutive(&mut self, length: u64) -> Option<Range<u64>> {
        let is_long_enough = |segment: &Range<u64>| segment.end - segment.start >= length;
        let skipped = self.segments.iter().position(is_long_enough)?;
        self.segments.drain(..skipped);
        self.take(length)
    }

    /// Removes what is not `allowed`. Returns the part of the highest segment that was above it.
    pub fn keep_within(&mut self, allowed: Range<u64>) -> Option<Range<u64>> {
        let highest = self.highest_segment();
        self.segments.retain(|segment| {
            *segment = segment.start.max(allowed.start)..segment.end.min(allowed.end);
            !segment.is_empty()
        });
        let above = highest.start.max(allowed.end)..highest.end;
        (!above.is_empty()).then_some(above)
    }

    /// Removes the highest segment.
    pub fn pop(&mut self) -> Option<Range<u64>> {
        self.segments.pop()
    }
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
    #[should_panic = "overlaps"]
    fn a_lease_that_overlaps_stops_the_node() {
        buffer().add(20..30);
    }
}
