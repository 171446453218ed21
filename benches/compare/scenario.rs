//! The words in which the catalog is written.

use crate::figure::Figure;
use crate::server::{Program, Setup};
use crate::work::Work;

/// One piece of work, the servers that do it, and the goals for idgen.
#[derive(Clone)]
pub struct Scenario {
    pub name: &'static str,
    /// idgen first, then what it is compared with.
    pub sides: Vec<Side>,
    /// Without any, the rate is shown and not judged.
    pub goals: Vec<(Figure, Goal)>,
    /// How long a round is, as a multiple of `--seconds`.
    pub length: f64,
    pub max_rounds: usize,
}

/// A server and what is asked of it.
#[derive(Clone)]
pub struct Side {
    pub label: String,
    pub program: Program,
    pub setup: Setup,
    pub work: Work,
}

/// What a figure must reach.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Of the best of the other sides.
    Times(f64),
    AtMostTimes(f64),
    AtLeast(f64),
    Under(f64),
    /// The figure is only shown.
    Shown,
}

/// idgen with its defaults, alone.
pub fn row(name: &'static str, work: impl Into<Work>) -> Scenario {
    let side = Side {
        label: "idgen".into(),
        program: Program::Idgen,
        setup: Setup::Plain,
        work: work.into(),
    };
    Scenario {
        name,
        sides: vec![side],
        goals: Vec::new(),
        length: 1.0,
        max_rounds: usize::MAX,
    }
}

impl Scenario {
    /// Changes the setup of the sides named so far.
    pub fn with(mut self, setup: Setup) -> Self {
        for side in &mut self.sides {
            side.setup = setup;
        }
        self
    }

    /// Changes the setup of the first side alone.
    pub fn ours(mut self, setup: Setup) -> Self {
        self.sides[0].setup = setup;
        self
    }

    pub fn versus(
        mut self,
        label: &str,
        program: Program,
        setup: Setup,
        work: impl Into<Work>,
    ) -> Self {
        self.sides.push(Side {
            label: label.into(),
            program,
            setup,
            work: work.into(),
        });
        self
    }

    /// Against idgen doing the same work with another setup.
    pub fn versus_itself(self, label: &str, setup: Setup) -> Self {
        let work = self.sides[0].work.clone();
        self.versus(label, Program::Idgen, setup, work)
    }

    /// Against Redis and Valkey doing the same work.
    pub fn peers(self) -> Self {
        let work = self.sides[0].work.clone();
        self.peers_on("", work)
    }

    pub fn peers_on(self, what: &str, work: impl Into<Work>) -> Self {
        let work = work.into();
        self.versus(
            format!("Redis {what}").trim(),
            Program::Redis,
            Setup::Plain,
            work.clone(),
        )
        .versus(
            format!("Valkey {what}").trim(),
            Program::Valkey,
            Setup::Plain,
            work,
        )
    }

    pub fn goal(mut self, figure: Figure, goal: Goal) -> Self {
        self.goals.push((figure, goal));
        self
    }

    pub fn times(self, ratio: f64) -> Self {
        self.goal(Figure::Rate, Goal::Times(ratio))
    }

    pub fn length(self, length: f64) -> Self {
        Self { length, ..self }
    }

    /// For work that is slow to repeat.
    pub fn rounds(self, max_rounds: usize) -> Self {
        Self { max_rounds, ..self }
    }
}
