// SPDX-License-Identifier: GPL-2.0

//! Parsers for numbers and CPU lists.

/// Parses decimal, or hexadecimal after `0x`. A leading zero does not mean octal.
pub fn parse_number(word: &str) -> Option<u64> {
    let (digits, radix) = match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (word, 10),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))
}

/// Parses a list such as `0-3,6` into its ranges, with `None` for a part that is not one.
pub fn parse_ranges(list: &str) -> impl Iterator<Item = Option<(u32, u32)>> + '_ {
    list.split(',').map(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (first <= last).then_some((first, last))
    })
}
