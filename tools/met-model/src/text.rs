// SPDX-License-Identifier: GPL-2.0

//! Names and units as users see them.

/// Returns whether the user's `pattern` selects `name`, which has the form `SCOPE/LABEL`.
/// A pattern without a scope selects that label in any scope. Letter case is ignored.
pub fn matches_name(name: &str, pattern: &str) -> bool {
    let label = name.split_once('/').map_or("", |(_, label)| label);
    name.eq_ignore_ascii_case(pattern) || label.eq_ignore_ascii_case(pattern)
}

/// Decodes text from a recording, and replaces its control characters so that a terminal shows it.
pub fn to_printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, "\u{fffd}")
}

/// Converts nanoseconds to seconds.
pub fn to_seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}
