//! What a request asks of a tag, and what it gets.

use std::sync::Arc;

use super::SegmentError;
use super::period::FormattedTag;
use crate::model::{DocumentTime, Options, Period, Runs, Scramble, Site, TagKind};

/// A request for IDs from one tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawRequest {
    pub count: u64,
    pub fill: Fill,
    /// Whether the reply can be text, as a formatted tag's is.
    pub takes_text: bool,
    /// The time that picks a formatted tag's period, in place of the clock's.
    pub at: Option<DocumentTime>,
    /// Whether an unknown tag is created, where the settings allow that.
    pub creates: bool,
}

/// Which sets of IDs a request will accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// One ID each for `count` requests; the later ones may go without.
    Partial,
    /// All or none.
    All,
    /// All or none, without a gap.
    Consecutive,
}

impl DrawRequest {
    /// The fewest IDs worth having.
    pub fn min_count(self) -> u64 {
        if self.fill == Fill::Partial {
            1
        } else {
            self.count
        }
    }

    pub fn check_kind(self, options: &Options, site: Site) -> Result<(), SegmentError> {
        if options.gapless {
            return Err(SegmentError::NeedsKey);
        }
        let form = &options.form;
        if !self.takes_text && matches!(form, TagKind::Formatted(_)) {
            return Err(SegmentError::IdsAreText);
        }
        if self.at.is_some() && !matches!(form, TagKind::Formatted(_)) {
            return Err(SegmentError::NoPeriods);
        }
        let is_consecutive = matches!(form, TagKind::Plain) && site == Site::ONLY;
        if self.fill == Fill::Consecutive && !is_consecutive {
            return Err(SegmentError::NotConsecutive);
        }
        Ok(())
    }
}

/// Counter values that are the caller's alone, and how they become IDs.
#[derive(Clone, Debug)]
pub struct Counters {
    pub runs: Runs,
    pub render: Render,
    /// Why a request that had to wait got fewer than it wanted.
    pub shortfall: Option<Box<SegmentError>>,
}

/// How a counter's value becomes the ID that a client sees.
#[derive(Clone, Debug)]
pub enum Render {
    Plain,
    Scrambled(Arc<Scramble>),
    Formatted(Arc<Period>),
}

/// What became of a change in a commit.
pub(super) enum Answer<T> {
    Done(T),
    /// The tag is formatted, so the request is for one of its periods.
    Redirect(Box<FormattedTag>),
    Failed(SegmentError),
}

impl<T> From<Result<T, SegmentError>> for Answer<T> {
    fn from(result: Result<T, SegmentError>) -> Self {
        result.map_or_else(Self::Failed, Self::Done)
    }
}

impl Counters {
    pub fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }
}

impl Render {
    pub fn text(&self, counter: u64) -> String {
        match self {
            Self::Plain => counter.to_string(),
            Self::Scrambled(scramble) => scramble.id(counter).to_string(),
            Self::Formatted(period) => period.id(counter),
        }
    }
}
