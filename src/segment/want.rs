//! What a request asks of a tag, and what it gets.

use std::sync::Arc;

use super::SegmentError;
use crate::model::{Form, Invalid, Period, Runs, Scramble, Site, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Want {
    pub count: u64,
    pub shape: Shape,
    /// Whether the reply can be text, as a formatted tag's is.
    pub takes_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One ID each for `count` requests; the later ones may go without.
    Each,
    /// All or none.
    All,
    /// All or none, without a gap.
    Consecutive,
}

impl Want {
    /// The fewest IDs worth having.
    pub fn least(self) -> u64 {
        if self.shape == Shape::Each { 1 } else { self.count }
    }

    pub fn suits(self, form: &Form, site: Site) -> Result<(), Invalid> {
        require!(
            self.takes_text || !matches!(form, Form::Formatted(_)),
            "this tag is formatted, and its IDs are text; use IDGEN.SEG"
        );
        require!(
            self.shape != Shape::Consecutive || (matches!(form, Form::Plain) && site == Site::ONLY),
            "the IDs of this tag are not consecutive; use IDGEN.SEG tag count"
        );
        Ok(())
    }
}

/// Counter values that are the caller's alone, and how they become IDs.
#[derive(Clone, Debug)]
pub struct Grant {
    pub runs: Runs,
    pub look: Look,
}

/// What a request that had to wait comes away with.
#[derive(Debug)]
pub struct Redeemed {
    pub grant: Grant,
    /// Why there are fewer IDs than were wanted.
    pub shortfall: Option<SegmentError>,
}

#[derive(Clone, Debug)]
pub enum Look {
    Plain,
    Scrambled(Arc<Scramble>),
    Formatted(Arc<Period>),
}

impl Grant {
    pub fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }
}

impl Look {
    pub fn text(&self, counter: u64) -> String {
        match self {
            Self::Plain => counter.to_string(),
            Self::Scrambled(scramble) => scramble.id(counter).to_string(),
            Self::Formatted(period) => period.id(counter),
        }
    }
}
