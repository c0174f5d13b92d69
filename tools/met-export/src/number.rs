// SPDX-License-Identifier: GPL-2.0

//! Numbers for people to read, with the marks of their quality.

use met_model::{Cause, Quality};

/// Stands for a value that does not exist.
pub const NO_VALUE: &str = "-";

/// Formats `value` in three or four digits with an SI prefix, such as `12.50 M`.
pub fn format_si(value: f64) -> String {
    // The margin keeps 999.96 from being rounded to 1000.0.
    let exponent = ((value.max(1.0) * 1.00005).log10() / 3.0).floor().min(6.0);
    let scaled = value / 1000f64.powf(exponent);
    let (precision, prefix) = (
        if scaled < 99.995 { 2 } else { 1 },
        ["", " k", " M", " G", " T", " P", " E"][exponent as usize],
    );
    format!("{scaled:.precision$}{prefix}")
}

/// Formats a metric's value with two decimals, or with as many as show it.
pub fn format_decimal(value: f64) -> String {
    match value.abs() {
        0.0 | 0.1..1e15 => format!("{value:.2}"),
        0.001..0.1 => format!("{value:.4}"),
        _ => format!("{value:.2e}"),
    }
}

/// Formats seconds to the millisecond.
pub fn format_seconds(seconds: f64) -> String {
    format!("{seconds:.3}")
}

/// Returns the marks that go before a value: `?` if it is incomplete, and `~` if it is an estimate.
pub fn get_marks(quality: Quality) -> &'static str {
    match (quality.incomplete, quality.running_ratio) {
        (None, None) => "",
        (None, Some(_)) => "~",
        (Some(_), None) => "?",
        (Some(_), Some(_)) => "?~",
    }
}

/// Formats `number` with `format` after the marks of `quality`, or returns [`NO_VALUE`].
pub fn format_marked<T>(
    number: Option<T>,
    quality: Quality,
    format: impl Fn(T) -> String,
) -> String {
    number.map_or(NO_VALUE.into(), |number| {
        get_marks(quality).to_owned() + &format(number)
    })
}

/// Describes why a value is incomplete, as the end of a sentence.
pub fn describe_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Gap => "a counter had a gap",
        Cause::LostData => "samples were lost",
        Cause::LostEvents => "markers or context switches were lost",
        Cause::NotCounted => "multiplexing never scheduled a counter",
        Cause::Limit => "the recording exceeds one of metctl's limits",
        Cause::PartialPhase => "the phase is only partly in the recording",
    }
}
