// SPDX-License-Identifier: GPL-2.0

//! What users write to the tree's files and to `/dev/met`.

use super::{
    control::MAX_TEXT,
    failure::{failure, Outcome},
    sampler::Sampler,
};
use crate::{abi::parse::parse_number, text::quoted};
use kernel::prelude::*;

/// A write of up to `limit` bytes and a newline, as trimmed text.
pub(super) fn text(bytes: &[u8], limit: usize) -> Outcome<&str> {
    match core::str::from_utf8(bytes) {
        _ if bytes.len() > limit + 1 => {
            Err(failure!(E2BIG, "the write is longer than {limit} bytes"))
        }
        // Editors can put a byte order mark first, and C programs a NUL last.
        Ok(text) => Ok(text
            .trim_start_matches('\u{feff}')
            .trim_end_matches('\0')
            .trim()),
        Err(error) => Err(failure!(
            EINVAL,
            "byte {} is not UTF-8 text",
            error.valid_up_to() + 1
        )),
    }
}

/// Passes the text of a write to `take`, and keeps the outcome for `last_error`.
pub(super) fn store(sampler: &Sampler, bytes: &[u8], take: impl FnOnce(&str) -> Outcome) -> Result {
    sampler.state.lock().left_out = None;
    let outcome = text(bytes, MAX_TEXT).and_then(take);
    let result = outcome.as_ref().map_err(|failure| failure.errno).copied();
    sampler.state.lock().last_error = outcome.err();
    result
}

/// Parses the number that was written to `file`.
pub(super) fn number(file: &str, word: &str, maximum: u32) -> Outcome<u32> {
    let number = parse_number(word).filter(|&number| number <= maximum.into());
    number.map(|number| number as u32).ok_or_else(|| {
        failure!(
            EINVAL,
            "{file}: {} is not a whole number from 0 to {maximum}",
            quoted(word)
        )
    })
}
