//! The IDs that a node has leased for one tag and not yet issued, as ordinals.
//!
//! Whatever leaves the buffer is above whatever left before, and never comes back.

use std::ops::Range;

use smallvec::SmallVec;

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

    /// 0 if the buffer is empty.
    pub fn highest(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.end - 1)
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

    /// Discards the segments before the first that holds `length` ordinals, since issuing them
    /// later would go backwards. Returns false, and discards nothing, if none does.
    pub fn skip_to_run_of(&mut self, length: u64) -> bool {
        let found = self
            .segments
            .iter()
            .position(|segment| segment.end - segment.start >= length);
        found.map(|index| self.segments.drain(..index)).is_some()
    }

    pub fn keep_within(&mut self, allowed: Range<u64>) {
        self.segments.retain(|segment| {
            *segment = segment.start.max(allowed.start)..segment.end.min(allowed.end);
            !segment.is_empty()
        });
    }

    /// Empties the buffer, and returns the only part that could go back to the store: the last
    /// segment. Other nodes hold what lies in the gaps.
    pub fn surrender(&mut self) -> Option<Range<u64>> {
        std::mem::take(&mut self.segments).pop()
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
        assert_eq!((buffer.len(), buffer.highest()), (13, 20));
        assert_eq!(
            [2, 5, 20, 1].map(|wanted| buffer.take(wanted)),
            [Some(1..3), Some(3..4), Some(11..21), None]
        );
    }

    #[test]
    fn a_consecutive_run_discards_the_remainder_that_it_skips() {
        let mut buffer = buffer();
        assert!(!buffer.skip_to_run_of(11));
        assert_eq!(buffer.len(), 13);
        assert!(buffer.skip_to_run_of(10));
        assert_eq!(
            [10, 1].map(|wanted| buffer.take(wanted)),
            [Some(11..21), None]
        );
    }

    #[test]
    fn only_the_last_segment_is_surrendered() {
        let mut buffer = buffer();
        assert_eq!(buffer.surrender(), Some(11..21));
        assert_eq!(buffer.take(1), None);
    }

    #[test]
    fn a_floor_and_a_maximum_trim_both_ends() {
        let mut buffer = buffer();
        buffer.keep_within(4..13);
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
