// SPDX-License-Identifier: GPL-2.0

//! What the guest's tests and benchmarks have in common.

pub mod attr;
pub mod figures;
pub mod lab;
pub mod log;
pub mod met;
pub mod model;
pub mod perf;
pub mod recorder;
pub mod report;
pub mod ring;
pub mod situations;
pub mod system;
pub mod trace;

pub use lab::{Driver, Lab};
pub use model::Pmu;
pub use perf::Event;
pub use trace::Tracer;

#[track_caller]
pub fn assert_near(value: impl TryInto<i64>, expected: i64, percent: i64) {
    let value = value.try_into().unwrap_or(i64::MAX);
    assert!(
        (value - expected).abs() * 100 <= expected * percent,
        "{value} is not within {percent}% of {expected}"
    );
}
