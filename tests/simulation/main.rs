//! Real nodes on simulated time, over a simulated database.
//!
//! - [`rig`] runs the nodes and injects faults.
//! - [`checker`] judges what their clients were told, in every test, [`serial`] their
//!   transactions, and [`keys`] their keys.
//! - [`seeded`] draws the setup, the requests and the faults from a seed.
//! - [`scenarios`] each aim at one promise or rule.
//!
//! `SIM_FIRST_SEED` and `SIM_SEEDS` choose the range of seeds, and `SIM_LOG=1` shows the faults
//! and the nodes' logs:
//!
//! ```text
//! SIM_SEEDS=100000 cargo test --release --test simulation seeded::every_seed
//! ```

mod checker;
mod keys;
mod rig;
mod scenarios;
mod seeded;
mod serial;
