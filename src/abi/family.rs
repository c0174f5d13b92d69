// SPDX-License-Identifier: GPL-2.0

//! Which PMUs are instances of the same hardware. Uses only `core`.

/// A name without the numbers and the address that tell instances apart.
pub fn stem(name: &str) -> impl Iterator<Item = u8> + '_ {
    let is_instance = |suffix: &str| {
        suffix.bytes().all(|byte| byte.is_ascii_hexdigit())
            && suffix.bytes().any(|byte| byte.is_ascii_digit())
    };
    let stem = name
        .rsplit_once('_')
        .filter(|(_, suffix)| is_instance(suffix));
    stem.map_or(name, |(stem, _)| stem)
        .bytes()
        .filter(|byte| !byte.is_ascii_digit())
}

/// Whether two PMUs differ only as `imx8_ddr0` and `imx8_ddr1` do.
pub fn are_siblings(one: &str, other: &str) -> bool {
    stem(one).eq(stem(other))
}
